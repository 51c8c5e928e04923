// `export` and `compile`: one candidate each, checked against an ONNX file as it was given, or else against the other's
// runtime.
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
#include "workflow/lossy/choice.h"
#include "workflow/lossy/methods.h"
#include "workflow/lossy/trials.h"
#include "workflow/obstacles.h"

namespace burnish {

namespace fs = std::filesystem;

namespace {

// ONNX Runtime holds the weights twice while it loads.
constexpr int kCopiesOfWeights = 2;

// Random tokens serve as well as text here, and need no tokenizer to be loaded.
std::vector<Case> probes_for(Host& host, const Subject& subject, const Runner* baseline, Report& report) {
  Samples samples(host, signature_of(subject.graph()), {}, {}, &subject.graph());
  Cases cases = with_context("cannot check the result, so use `optimize` or --no-check",
                             [&] { return choose_cases(samples, {}, subject.rewrite ? baseline : nullptr); });
  report.check.not_checked = std::move(cases.left_out);
  return std::move(cases.all);
}

// Whether the result may be delivered.
bool conclude(const Entrant& result, const Workshop& workshop, Report& report, Progress& progress) {
  if (result.candidate.status == Status::kUnverified) {
    report.check.not_checked.push_back(text("The result was not run: {}.", result.candidate.reason));
    progress.warn(text("the result is unverified: {}", result.candidate.reason));
  }
  report.notes.insert(report.notes.end(), result.notes.begin(), result.notes.end());
  if (result.form == Form::kSimplifiedOnnx) report.rewrite->nodes_after = result.candidate.nodes;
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
  result.candidate.reason = workshop.reason_not_to_run(result.form, kCopiesOfWeights);
  progress.step(text("writing {}", kOnnxName));
  if (!result.candidate.reason.empty()) {
    workshop.write(result);
    return result;
  }

  // The engine works while the disk does, and is gone before ONNX Runtime loads.
  const std::vector<Case> cases = probes_for(host, subject, nullptr, report);
  const auto open = [&](const Graph& graph) {
    return open_engine(subject.with_graph(graph), {.threads = report.environment.threads});
  };
  auto engine_answers = std::async(std::launch::async, [&] { return record_answers(*open(subject.graph()), cases); });
  workshop.write(result);
  engine.attempt([&] { engine.runner = engine_answers.get(); });
  progress.step("checking it on ONNX Runtime against the engine");
  result.attempt([&] { result.runner = record_answers(*workshop.start(result, true), cases); });
  if (result.standing()) check_entrants(subject, cases, entrants, open, report, progress);
  result.runner.reset();
  return result;
}

// The baseline answers first, and is gone before the result loads.
Entrant make_like_baseline(Form form, Host& host, const Subject& subject, Workshop& workshop, Report& report,
                           Progress& progress) {
  std::array entrants = {Entrant(Form::kPlainOnnx), Entrant(form)};
  Entrant& baseline = entrants[0];
  Entrant& result = entrants[1];
  progress.step(form == Form::kEngine ? "writing the engine's file" : text("writing {}", kOnnxName));
  workshop.write(result);
  result.candidate.reason = workshop.reason_not_to_run(form, kCopiesOfWeights);
  if (!result.candidate.reason.empty()) return result;

  progress.step("checking it");
  baseline.candidate.reason = workshop.reason_not_to_run(baseline.form, kCopiesOfWeights);
  if (baseline.candidate.reason.empty()) {
    baseline.attempt([&] {
      workshop.write(baseline);
      workshop.start_for_comparing(baseline, true);
    });
  }
  const bool baseline_loads = baseline.runner != nullptr;
  std::vector<Case> cases;
  if (baseline_loads) {
    cases = probes_for(host, subject, baseline.runner.get(), report);
    baseline.attempt([&] { baseline.runner = record_answers(*baseline.runner, cases); });
  }
  result.attempt([&] { workshop.start_for_comparing(result, true); });
  if (!result.standing()) {
    // What ONNX Runtime could not load before is none the worse for that.
    if (form != Form::kEngine && !baseline_loads) result.drop(Status::kUnverified, baseline.candidate.reason);
    return result;
  }
  if (!baseline_loads) cases = probes_for(host, subject, result.runner.get(), report);
  check_entrants(subject, cases, entrants, workshop.onnxruntime_opener(), report, progress);
  result.runner.reset();
  if (workshop.has_randomness()) result.attempt([&] { workshop.start(result, true)->run(cases.front().inputs); });
  return result;
}

// The lossless engine is checked first, and then gives the right values.
Entrant make_engine(Host& host, const BuildOptions& options, const Subject& subject, Workshop& workshop, Report& report,
                    Progress& progress) {
  Entrant exact = make_like_baseline(Form::kEngine, host, subject, workshop, report, progress);
  if (!orders_loss(options) || !exact.standing()) return exact;
  if (exact.candidate.status == Status::kOk) exact.attempt([&] { workshop.start_for_comparing(exact, true); });
  std::optional<Samples> samples;
  if (feeding_obstacle(subject.graph()).empty()) samples = samples_for(host, subject);
  if (exact.runner && subject.rewrite) choose_workload(*samples, {}, exact.runner.get());  // Finds sizes that suit it.
  std::vector<Entrant> lossy = try_precisions({.options = options,
                                               .subject = subject,
                                               .samples = samples ? &*samples : nullptr,
                                               .baseline = exact.runner.get(),
                                               .reason_not_to_run = exact.candidate.reason,
                                               .engine_only = true},
                                              workshop, report, progress);
  exact.runner.reset();
  if (lossy.empty()) {
    if (exact.candidate.precision == options.precision) return exact;
    progress.warn(text("the result is not in {}: the model has no fp32 Linear layer to lower", options.precision));
    return exact;
  }
  Entrant& result = lossy.front();
  result.runner.reset();
  if (result.standing()) warn_of_result(result, {}, options, progress);
  return std::move(result);
}

Subject prepare_for(Form form, Host& host, const BuildOptions& options, Progress& progress) {
  Subject subject = prepare_subject(host, options, progress);
  if (form != Form::kEngine) return subject;
  const std::string obstacle = engine_obstacle(subject.graph());
  if (!obstacle.empty())
    fail("cannot compile '{}': {}; `optimize` still gives it an ONNX result", options.model, obstacle);
  look_for_patterns(subject);
  return subject;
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
  const Subject subject = prepare_for(Form::kEngine, host, options, progress);
  Report report = start_report("compile", options, subject);
  const fs::path name = options.output.filename();
  check_replaceable(options.output);
  // Named after the file, so that others can be compiled into the same folder meanwhile.
  const Staging staging(options.output.parent_path(), text(".burnish-{:x}", hash_text(name.native())), progress);
  Workshop workshop(host, options, subject, staging.path());
  Entrant result = make_engine(host, options, subject, workshop, report, progress);
  if (!conclude(result, workshop, report, progress)) return report;
  check_interrupt();
  fs::rename(result.files.front(), options.output);
  report.files = report.candidates.front().files = {name};
  return report;
}

Report convert_to_folder(Form form, Host& host, const BuildOptions& options, Progress& progress) {
  const bool engine = form == Form::kEngine;
  const Subject subject = prepare_for(form, host, options, progress);
  Report report = start_report(engine ? "compile" : "export", options, subject);
  OutputFolder output(options.output, progress);
  stage_side_files(subject, {engine ? kArtifactName : kOnnxName}, output);
  Workshop workshop(host, options, subject, output.scratch());
  if (!engine && subject.rewrite) form = Form::kSimplifiedOnnx;
  Entrant result = engine                     ? make_engine(host, options, subject, workshop, report, progress)
                   : form == Form::kPlainOnnx ? make_onnx(host, subject, workshop, report, progress)
                                              : make_like_baseline(form, host, subject, workshop, report, progress);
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
