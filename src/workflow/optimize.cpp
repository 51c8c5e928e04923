// `optimize`: a contest for each part, and then the whole.
#include <algorithm>
#include <array>
#include <cmath>

#include "base/atomic_file.h"
#include "base/error.h"
#include "base/folder.h"
#include "base/interrupt.h"
#include "measure/noise_floor.h"
#include "workflow/candidates/contest.h"
#include "workflow/candidates/joined_files.h"
#include "workflow/candidates/picture_check.h"
#include "workflow/candidates/pipeline_inputs.h"
#include "workflow/candidates/whole_model.h"
#include "workflow/export/client_settings.h"
#include "workflow/job/encoder_decoder.h"
#include "workflow/job/pipeline_options.h"
#include "workflow/job/stored_work.h"
#include "workflow/optimize.h"
#include "workflow/page/report_document.h"
#include "workflow/page/report_page.h"
#include "workflow/reports/stored_probes.h"
#include "workflow/sources/obstacles.h"
#include "workflow/sources/source.h"

namespace burnish {

namespace fs = std::filesystem;

namespace {

/// Gets the finished parts of a job that failed, where they would replace a whole earlier output.
constexpr const char* kUnfinishedFolder = "unfinished";

// Absent for a model that cannot be fed.
std::optional<Samples> prepare_samples(Host& host, const Subject& subject) {
  if (!feeding_obstacle(subject.graph()).empty()) return std::nullopt;
  Samples samples = samples_for(host, subject, subject.options.data);
  if (!subject.options.workload.empty())
    with_context("--workload", [&] { samples.workload(subject.options.workload); });
  return samples;
}

void publish(Report& report, OutputFolder& output, const Progress& progress) {
  report.warnings = progress.warnings();
  for (const auto& name : output.staged()) report.files.push_back(name);
  report.files.insert(report.files.end(), {kPageFile, kReportFile});
  write_file(output.stage(kPageFile), report_page(report));
  write_file(output.stage(kReportFile), document(report) + '\n');
  output.publish();
}

class Optimization {
 public:
  Optimization(Host& host, const BuildOptions& options, const Device& device, const CacheOptions& cache,
               Progress& progress)
      : host_(host),
        options_(options),
        progress_(progress),
        project_(prepare_project(host, options, device, progress)) {
    for (Subject& subject : project_.parts) look_for_patterns(subject);
    // A lone UNet's samples can only be arrays, which serve as any model's do.
    rehearses_ = is_diffusion_model(project_.parts) && (project_.has_several_parts() || options.data.empty());
    if (rehearses_) {
      prompts_ = read_prompts(options.data);
    } else {
      samples_ = prepare_samples(host, project_.parts.front());
    }
    output_.emplace(options.output, progress);
    stored_.emplace(host, project_, options, cache, progress);
  }

  /// Absent, with nothing written, when `auto` took a precision that spoils the whole picture.
  std::optional<Report> run() {
    claim_names();
    if (std::optional<Report> earlier = stored_->recall("", *output_)) {
      deliver(*earlier);
      return earlier;
    }
    if (rehearses_) picture_ = supply_calls(host_, project_, prompts_, options_.check, output_->scratch(), progress_);
    if (is_encoder_decoder(project_)) supply_steps(project_, options_.check ? samples_ : std::nullopt, progress_);
    Report report = work_on_parts(project_, options_, *output_, progress_,
                                  [&](Subject& subject) { return optimize_part(subject); });
    if (is_encoder_decoder(project_)) join_onnx_files(host_, project_, report, *output_, progress_);
    if (report.ok && picture_ && !check_pictures(*picture_, report)) return std::nullopt;
    warn_of_whole(report);
    if (report.ok) {
      stage_genai_config(project_, *output_);
      note_cache_shape(project_, report);
      stored_->remember("", report, *output_);
      deliver(report);
    } else if (std::ranges::any_of(report.parts, &Report::ok) && !std::ranges::all_of(report.parts, &Report::ok)) {
      keep_finished_parts(report);
    }
    report.warnings = progress_.warnings();
    return report;
  }

 private:
  void claim_names() {
    std::vector<fs::path> at_root = {kReportFile, kPageFile};
    std::vector<fs::path> of_each_part = {kOnnxName, kProbesFile};
    if (project_.parts.front().device.target.is_cpu()) {
      at_root.emplace_back(kArtifactName);
    } else {
      of_each_part.emplace_back(kSettingsFile);
    }
    if (is_encoder_decoder(project_)) {
      std::ranges::move(joined_onnx_names(project_), std::back_inserter(at_root));
    } else if (project_.has_several_parts()) {
      at_root.emplace_back(kPictureFile);
    }
    if (suits_genai(project_)) at_root.emplace_back(kGenaiConfigFile);
    for (const Subject& subject : project_.parts) {
      for (size_t data = 1; data < subject.given_names.size(); ++data)
        at_root.push_back(subject.place / subject.given_names[data]);
    }
    stage_side_files(project_, std::move(at_root), of_each_part, *output_);
  }

  void deliver(Report& report) {
    publish(report, *output_, progress_);
    discard_output(options_.output / kUnfinishedFolder, progress_);
  }

  Report optimize_part(const Subject& subject) {
    // An encoder-decoder's parts take after each other, so none can be had alone.
    const bool stands_alone = project_.has_several_parts() && !is_encoder_decoder(project_);
    if (std::optional<Report> earlier = stands_alone ? stored_->recall(subject.name(), *output_) : std::nullopt)
      return std::move(*earlier);
    Report report = hold_contest(host_, subject, subject.calls ? prepare_samples(host_, subject) : std::move(samples_),
                                 *output_, *stored_, progress_);
    if (stands_alone) stored_->remember(subject.name(), report, *output_);
    return report;
  }

  // Each step of a picture starts from the last one's errors, which no part's own loss shows.
  bool check_pictures(const Picture& expected, Report& report) {
    report.picture = expected.request;
    write_picture_probe(expected, output_->stage(kPictureFile));
    std::vector<OutputRole> role = {{.budget = default_budget(OutputKind::kTensor)}};
    std::vector<LossLimit> limits = options_.max_loss;
    std::erase_if(limits, [](const LossLimit& limit) { return !limit.output.empty(); });
    set_budgets(role, limits);
    const double budget = role.front().budget;
    for (Candidate& whole : report.candidates) {
      if (!whole.files.empty()) check_picture(host_, project_, expected, whole, *output_, report, progress_);
      const double loss = whole.picture_loss.value_or(0);
      if (loss <= budget) continue;
      const std::string finding = text("the loss of its whole picture is {:.2g}, over the budget of {}", loss, budget);
      if (options_.precision == "auto" && !whole.method.empty()) {
        progress_.warn(text("{} is not taken, as {}; starting again in fp32", whole.name, finding));
        return false;
      }
      if (!role.front().limited && loss <= kBudgetsOfBrokenModel * budget) {
        progress_.warn(text("{} is written, but {}", whole.name, finding));
        continue;
      }
      progress_.warn(text("{} rejected: {}", whole.name, finding));
      whole.status = Status::kRejected;
      whole.reason = finding;
      withdraw(whole, *output_);
    }
    choose_best(report, options_);
    return true;
  }

  void warn_of_whole(const Report& report) {
    if (!report.ok) return;
    if (!report.absence.empty()) {
      progress_.warn(text("{} is unverified on {}: {}. On a machine that has it, `burnish verify` finishes the check",
                          report.best, report.target, report.absence));
    } else if (!options_.check && project_.has_several_parts()) {
      progress_.warn(text("{} unverified: --no-check was given", report.best));
    }
  }

  void keep_finished_parts(Report& report) {
    std::optional<OutputFolder> apart;
    if (is_output_folder(options_.output)) {
      report.output = options_.output / kUnfinishedFolder;
      apart.emplace(report.output, progress_);
      for (const fs::path& name : output_->staged()) fs::rename(output_->stage(name), apart->stage(name));
    }
    progress_.warn(text("there is no whole result; the parts that were finished are in '{}'", report.output));
    publish(report, apart ? *apart : *output_, progress_);
  }

  Host& host_;
  const BuildOptions& options_;
  Progress& progress_;
  Project project_;
  bool rehearses_ = false;
  std::vector<std::string> prompts_;
  std::optional<Samples> samples_;
  std::optional<Picture> picture_;
  // Made after all that can find the input bad.
  std::optional<OutputFolder> output_;
  std::optional<StoredWork> stored_;
};

}  // namespace

Report optimize(Host& host, const BuildOptions& options, const CacheOptions& cache, Progress& progress) {
  const Device device = find_device(host, options.target, options.arch);
  if (std::optional<Report> report = Optimization(host, options, device, cache, progress).run())
    return std::move(*report);
  BuildOptions lossless = options;
  lossless.precision = "fp32";
  return Optimization(host, lossless, device, cache, progress).run().value();
}

}  // namespace burnish
