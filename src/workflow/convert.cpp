// `export` and `compile`: one candidate each, checked against the other's runtime.
#include <algorithm>
#include <array>
#include <future>

#include "base/error.h"
#include "base/hash.h"
#include "base/interrupt.h"
#include "base/mapped_file.h"
#include "runtime/artifact_layout.h"
#include "workflow/build.h"
#include "workflow/checking.h"

namespace burnish {

namespace fs = std::filesystem;

namespace {

// ONNX Runtime holds the weights twice while it loads.
constexpr int kCopiesOfWeights = 2;

// Random tokens serve as well as text here, and need no tokenizer to be loaded.
std::vector<Case> probes_for(Host& host, const Subject& subject) {
  return probe_cases(Samples(host, signature_of(subject.graph()), {}));
}

// Whether the result may be delivered.
bool conclude(const Entrant& result, const Workshop& workshop, Report& report, Progress& progress) {
  if (result.candidate.status == Status::kUnverified) {
    report.check.not_checked.push_back(text("The result was not run: {}.", result.candidate.reason));
    progress.warn(text("the result is unverified: {}", result.candidate.reason));
  }
  report.environment.onnxruntime_version = workshop.onnxruntime_version();
  report.candidates = {result.candidate};
  report.warnings = progress.warnings();
  if (result.standing()) report.best = result.candidate.name;
  return report.ok = result.standing();
}

void publish(Entrant& result, OutputFolder& output, Report& report) {
  result.deliver(output);
  report.candidates = {result.candidate};
  for (const fs::path& name : output.staged()) report.files.push_back(name);
  output.publish();
}

Entrant make_onnx(Host& host, const Subject& subject, Workshop& workshop, Report& report, Progress& progress) {
  std::array entrants = {Entrant(Form::kEngine), Entrant(Form::kPlainOnnx)};
  Entrant& engine = entrants[0];
  Entrant& result = entrants[1];
  result.candidate.reason = workshop.reason_not_to_run(result.form, subject.graph(), kCopiesOfWeights);
  progress.step(text("writing {}", kOnnxName));
  if (!result.candidate.reason.empty()) {
    workshop.write(result, subject.model);
    return result;
  }

  // The engine works while the disk does, and is gone before ONNX Runtime loads.
  const std::vector<Case> cases = probes_for(host, subject);
  const auto open = [&](const Graph& graph) {
    return open_engine(subject.with_graph(graph), {.threads = report.environment.threads});
  };
  auto engine_answers = std::async(std::launch::async, [&] { return record_answers(*open(subject.graph()), cases); });
  workshop.write(result, subject.model);
  engine.attempt([&] { engine.runner = engine_answers.get(); });
  progress.step("checking it on ONNX Runtime against the engine");
  result.attempt([&] { result.runner = record_answers(*workshop.start(result, true), cases); });
  if (result.standing()) check_entrants(subject, cases, entrants, open, report, progress);
  result.runner.reset();
  return result;
}

Entrant make_engine(Host& host, const Subject& subject, Workshop& workshop, Report& report, Progress& progress) {
  std::array entrants = {Entrant(Form::kPlainOnnx), Entrant(Form::kEngine)};
  Entrant& baseline = entrants[0];
  Entrant& result = entrants[1];
  progress.step("writing the engine's file");
  workshop.write(result, subject.model);
  result.candidate.reason = workshop.reason_not_to_run(result.form, subject.graph(), kCopiesOfWeights);
  if (!result.candidate.reason.empty()) return result;

  progress.step("checking it");
  const std::vector<Case> cases = probes_for(host, subject);
  baseline.candidate.reason = workshop.reason_not_to_run(baseline.form, subject.graph(), kCopiesOfWeights);
  if (baseline.candidate.reason.empty()) {
    baseline.attempt([&] {
      workshop.write(baseline, subject.model);
      baseline.runner = record_answers(*workshop.start(baseline, true), cases);
    });
  }
  result.attempt([&] { result.runner = workshop.start(result, true); });
  if (result.standing()) check_entrants(subject, cases, entrants, workshop.onnxruntime_opener(), report, progress);
  result.runner.reset();
  return result;
}

// A damaged one will do, as compiling again is the cure for that.
bool is_empty_or_artifact(const MappedFile& file) {
  const auto magic = std::as_bytes(std::span(artifact_layout::kMagic));
  return std::ranges::mismatch(file.bytes(), magic).in2 - magic.begin() == std::min(file.size(), std::ssize(magic));
}

void check_replaceable(const fs::path& file) {
  if (file.filename() == kArtifactName && is_output_folder(file.parent_path())) {
    fail("'{}' would not match the rest of the folder that Burnish wrote; name the folder, or another file", file);
  }
  if (!fs::exists(file) || (fs::is_regular_file(file) && is_empty_or_artifact(MappedFile(file)))) return;
  fail("'{}' is in the way, and is not a file that Burnish wrote; move it, or choose another name", file);
}

Report compile_to_file(Host& host, const BuildOptions& options, Progress& progress) {
  const Subject subject = prepare_subject(host, options, progress);
  Report report = start_report("compile", options, subject);
  const fs::path name = options.output.filename();
  check_replaceable(options.output);
  // Named after the file, so that others can be compiled into the same folder meanwhile.
  const Staging staging(options.output.parent_path(), text(".burnish-{:x}", hash_text(name.native())), progress);
  Workshop workshop(host, options, staging.path());
  Entrant result = make_engine(host, subject, workshop, report, progress);
  if (!conclude(result, workshop, report, progress)) return report;
  check_interrupt();
  fs::rename(result.files.front(), options.output);
  report.files = report.candidates.front().files = {name};
  return report;
}

Report convert_to_folder(Form form, Host& host, const BuildOptions& options, Progress& progress) {
  const bool engine = form == Form::kEngine;
  const Subject subject = prepare_subject(host, options, progress);
  Report report = start_report(engine ? "compile" : "export", options, subject);
  OutputFolder output(options.output, progress);
  stage_side_files(subject, {engine ? kArtifactName : kOnnxName}, output);
  Workshop workshop(host, options, output.scratch());
  Entrant result = (engine ? make_engine : make_onnx)(host, subject, workshop, report, progress);
  if (conclude(result, workshop, report, progress)) publish(result, output, report);
  return report;
}

}  // namespace

Report export_onnx(Host& host, const BuildOptions& options, Progress& progress) {
  return convert_to_folder(Form::kPlainOnnx, host, options, progress);
}

Report compile(Host& host, const BuildOptions& options, Progress& progress) {
  if (options.output.extension() == ".burnish") return compile_to_file(host, options, progress);
  return convert_to_folder(Form::kEngine, host, options, progress);
}

}  // namespace burnish
