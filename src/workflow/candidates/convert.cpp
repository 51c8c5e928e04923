// One candidate, checked against the baseline on ONNX Runtime.
#include "workflow/candidates/convert.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "workflow/candidates/checking.h"
#include "workflow/candidates/choice.h"
#include "workflow/candidates/joined_files.h"
#include "workflow/candidates/pipeline_inputs.h"
#include "workflow/candidates/trials.h"
#include "workflow/candidates/whole_model.h"
#include "workflow/job/encoder_decoder.h"
#include "workflow/job/pipeline_options.h"
#include "workflow/sources/obstacles.h"

namespace burnish {

namespace fs = std::filesystem;

void supply_probes(Host& host, Project& project, const BuildOptions& options, const fs::path& scratch,
                   Progress& progress) {
  if (is_diffusion_model(project.parts))
    supply_calls(host, project, {}, options.check && orders_loss(options), scratch, progress);
  if (is_encoder_decoder(project)) {
    const bool calibrates = options.check && orders_loss(options);
    supply_steps(project, calibrates ? std::optional(samples_for(host, project.parts.front())) : std::nullopt,
                 progress);
  }
}

// Random tokens serve as well as text here, and need no tokenizer to be loaded.
std::vector<Case> probes_for(Host& host, const Subject& subject, const Runner* baseline, Report& report) {
  Samples samples = subject.calls ? samples_for(host, subject)
                                  : Samples(host, signature_of(subject.graph()), {}, {}, &subject.graph());
  Cases cases = with_context("cannot check the result, so use `optimize` or --no-check",
                             [&] { return choose_cases(samples, {}, subject.rewrite ? baseline : nullptr); });
  if (baseline != nullptr) make_pasts_real(cases.all, *baseline);
  report.check.not_checked = std::move(cases.left_out);
  return std::move(cases.all);
}

bool conclude_with(const Entrant& result, const Workshop& workshop, Report& report, Progress& progress) {
  if (result.candidate.status == Status::kUnverified) {
    report.check.not_checked.push_back(text("The result was not run: {}.", result.candidate.reason));
    const std::string warning = text("the result is unverified: {}", result.candidate.reason);
    if (std::ranges::count(progress.warnings(), warning) == 0) progress.warn(warning);
  }
  report.notes.insert(report.notes.end(), result.notes.begin(), result.notes.end());
  if (result.form == Form::kSimplifiedOnnx) report.rewrite->nodes_after = result.candidate.nodes;
  report.environment.onnxruntime_version = workshop.onnxruntime_version();
  report.candidates = {result.candidate};
  if (result.standing()) report.best = result.candidate.name;
  return report.ok = result.standing();
}

namespace {

// The baseline answers first, and is gone before the result loads.
Entrant make_like_baseline(Form form, Host& host, const Subject& subject, Workshop& workshop, Report& report,
                           Progress& progress) {
  std::array entrants = {Entrant(Form::kPlainOnnx), Entrant(form)};
  Entrant& baseline = entrants[0];
  Entrant& result = entrants[1];
  progress.step(form == Form::kEngine ? "writing the engine's file" : text("writing {}", kOnnxName));
  workshop.write(result);
  result.candidate.reason = workshop.reason_not_to_run(form, kCopiesWhileLoading);
  if (!result.candidate.reason.empty()) return result;

  progress.step("checking it");
  baseline.candidate.reason = workshop.reason_not_to_run(baseline.form, kCopiesWhileLoading);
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
Entrant make_engine(Host& host, const Subject& subject, Workshop& workshop, Report& report, Progress& progress) {
  const BuildOptions& options = subject.options;
  Entrant exact = make_like_baseline(Form::kEngine, host, subject, workshop, report, progress);
  if (!orders_loss(options) || !exact.standing()) return exact;
  if (exact.candidate.status == Status::kOk) exact.attempt([&] { workshop.start_for_comparing(exact, true); });
  std::optional<Samples> samples;
  if (feeding_obstacle(subject.graph()).empty()) samples = samples_for(host, subject);
  if (exact.runner && subject.rewrite) choose_workload(*samples, {}, exact.runner.get());  // Finds sizes that suit it.
  std::vector<Entrant> lossy = try_precisions({.subject = subject,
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

Report convert_part(Form form, Host& host, const Subject& subject, OutputFolder& output, Progress& progress) {
  Report report = start_report(form == Form::kEngine ? "compile" : "export", subject);
  Workshop workshop(host, subject, output.scratch());
  Entrant result = form == Form::kEngine ? make_engine(host, subject, workshop, report, progress)
                                         : make_like_baseline(form, host, subject, workshop, report, progress);
  if (const auto& gpu = subject.device.gpu; gpu && !gpu->absence.empty() && result.candidate.status == Status::kOk) {
    report.notes.emplace_back("Its graph was checked on the CPU.");
    result.drop(Status::kUnverified, gpu->absence);
  }
  if (conclude_with(result, workshop, report, progress)) result.deliver(output, subject.place);
  report.candidates = {result.candidate};
  return report;
}

}  // namespace

Report convert(Form form, Host& host, const BuildOptions& options, Project& project, OutputFolder& output,
               Progress& progress) {
  Report report = work_on_parts(project, options, output, progress, [&](const Subject& subject) {
    Report own = convert_part(form, host, subject, output, progress);
    fs::remove_all(output.scratch());
    return own;
  });
  if (is_encoder_decoder(project)) join_onnx_files(host, project, report, output, progress);
  if (!report.ok) {
    for (Candidate& candidate : report.candidates) candidate.files.clear();
  }
  report.warnings = progress.warnings();
  return report;
}

void publish(OutputFolder& output, Report& report) {
  if (!report.ok) return;
  for (const fs::path& name : output.staged()) report.files.push_back(name);
  output.publish();
}

Report simplify_onnx(Host& host, const BuildOptions& options, Project& project, Progress& progress) {
  OutputFolder output(options.output, progress);
  stage_side_files(project, {}, std::array{fs::path(kOnnxName)}, output);
  supply_probes(host, project, options, output.scratch(), progress);
  Report report = convert(Form::kSimplifiedOnnx, host, options, project, output, progress);
  publish(output, report);
  return report;
}

}  // namespace burnish
