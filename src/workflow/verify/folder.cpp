#include "workflow/verify/folder.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/folder.h"
#include "measure/comparison.h"
#include "measure/timing.h"
#include "workflow/diffusion/rehearsal.h"
#include "workflow/reports/probe_limits.h"
#include "workflow/reports/stored_report.h"
#include "workflow/samples/cases.h"
#include "workflow/samples/input_hints.h"
#include "workflow/samples/made_up_steps.h"
#include "workflow/sessions/session.h"
#include "workflow/timing/workload_timer.h"
#include "workflow/verify/findings.h"
#include "workflow/verify/lossy.h"

namespace burnish {

namespace fs = std::filesystem;

namespace {

// `floor` is what `optimize` found on more inputs than were stored.
void check_answers(Examinee& model, const std::vector<AnsweredProbe>& probes, std::optional<double> floor,
                   Verification& result) {
  std::vector<NoiseFloor::Inputs> batches;
  batches.reserve(probes.size());
  for (const AnsweredProbe& probe : probes) batches.emplace_back(probe.inputs);
  for (const AnsweredProbe& probe : probes) {
    ++result.calls;
    result.noise_floor = std::max(result.noise_floor, floor);
    const std::vector<Tensor> answers = model.runner().run(probe.inputs);
    for (const auto& [name, expected] : probe.outputs) {
      const Tensor& actual = answers[model.runner().signature().output_index(name)];
      const double error = compare(expected, actual).error;
      result.max_error = std::max(error, result.max_error.value_or(0));
      if (error <= kLosslessTolerance) continue;
      if (error > floor.value_or(0)) floor = model.noise_floor(name, batches);
      result.noise_floor = std::max(result.noise_floor, floor);
      if (error <= floor && could_be_noise(expected, actual)) continue;
      result.mismatch = mismatch_at_output(model.graph(), name, expected, actual);
      result.mismatch->message = text("in {}, {}", model.description(), result.mismatch->message);
      return;
    }
  }
}

double latency_ms(const Runner& runner, const Batch& inputs) {
  const Contender calls = WorkloadTimer(runner, {inputs}, {});
  const Timing timing = time_in_turns({&calls, 1}, [](double) {}).front();
  if (timing.failure.empty()) return timing.seconds() * 1e3;
  if (dynamic_cast<const Worker*>(&runner) != nullptr) calls(1);  // A worker that hung fails again, and with a Timeout.
  fail("{}", timing.failure);
}

class FolderCheck {
 public:
  FolderCheck(Host& host, const fs::path& folder, const VerifyOptions& options, Verification& result,
              Progress& progress)
      : host_(host), folder_(folder), options_(options), result_(result), progress_(progress), stored_(folder) {}

  void run() {
    const SessionOptions& asked = options_.session;
    const bool both = asked.device.empty() == asked.providers.empty();
    bool has_file = false;
    if (is_file(folder_ / kArtifactName) && (both || !asked.device.empty())) {
      has_file = true;
      check_engine_file({.device = both ? "cpu" : asked.device, .threads = asked.threads});
    }
    const fs::path onnx = onnx_parts(folder_).empty() ? folder_ / kOnnxName : folder_;
    if (fs::exists(onnx) && (both || !asked.providers.empty()) && !result_.mismatch) {
      has_file = true;
      check_onnx({Source::Kind::kOnnx, onnx, folder_, true});
    }
    if (!has_file) fail("'{}' has no file for that runtime", folder_);
  }

 private:
  void check_engine_file(const SessionOptions& session) {
    const Source source{Source::Kind::kArtifact, folder_ / kArtifactName, folder_, true};
    if (has_sound_weights(source, result_)) check_parts(Venue(host_, source, session));
  }

  void check_onnx(const Source& source) {
    const SessionOptions& asked = options_.session;
    if (asked.providers.empty() && !result_.sides.empty() && host_.onnxruntime_library().empty()) {
      progress_.warn(text("{} was not checked: ONNX Runtime is not installed", kOnnxName));
      return;
    }
    // Before they are read, as a damaged one may not be readable.
    if (!has_recorded_files(".onnx") || !has_recorded_files(".onnx_data")) return;
    SessionOptions session{.providers = asked.providers, .threads = asked.threads};
    if (session.providers.empty()) session.providers = {{"cpu"}};
    Venue venue(host_, source, session);
    venue.move_to_target(options_);
    const size_t first = result_.sides.size();
    check_parts(venue);
    conclude_on_device(venue, std::span(result_.sides).subspan(first), without_probes_.empty(), result_, progress_);
  }

  bool has_recorded_files(std::string_view extension) {
    const std::string& part = options_.session.part;
    return std::ranges::all_of(stored_.checksums(), [&](const StoredReport::Checksum& each) {
      const bool of_another_part = !part.empty() && each.file.has_parent_path() && each.file.parent_path() != part;
      return each.file.extension() != extension || of_another_part || has_checksum(folder_, each, result_);
    });
  }

  void check_parts(const Venue& venue) {
    if (venue.source().kind == Source::Kind::kArtifact && !has_recorded_files(".burnish")) return;
    const std::string& only = options_.session.part;
    if (!only.empty() && !venue.diffusion_signatures().contains(only)) venue.model().part(only);
    for (const std::string& part : only.empty() ? venue.parts() : std::vector{only}) {
      attempt_on(venue, part, result_, [&] { check_part(venue, part); });
      if (!result_.mismatch) continue;
      if (venue.parts().size() > 1) result_.mismatch->part = part;
      return;
    }
    if (only.empty() && is_file(folder_ / kPictureFile)) check_stored_picture(venue);
  }

  void check_part(const Venue& venue, const std::string& part) {
    const fs::path file = venue.source_of(part).path;
    const std::string subfolder = venue.parts().size() > 1 || file != venue.source().path ? part : "";
    progress_.step(text("checking {}", venue.describe(part)));
    const std::optional<LossyRecord> lossy = stored_.lossy_record(file.filename(), subfolder);
    std::optional<Examinee> model;
    try {
      model.emplace(venue, part);
    } catch (const Error& error) {
      // It was written for a provider that has its precision or its operators, and this is not that one.
      const bool never_ran = lossy && lossy->candidate.status != Status::kOk && !result_.sides.empty();
      if (venue.is_on_device() || (!never_ran && !venue.is_emulated())) throw;
      progress_.warn(text("'{}'{} was not run: {}", file, lossy ? " matches its checksum, but" : "", error.what()));
      skipped_a_part_ = true;
      return;
    }
    Verification::Side& side = result_.sides.emplace_back(side_of(file, venue, model->runner()));
    side.part = subfolder;
    const std::vector<AnsweredProbe> probes = probes_of(subfolder);
    if (lossy) {
      side.precision = lossy->candidate.precision;
      check_lossy_answers(*model, *lossy, probes, result_);
    } else {
      check_answers(*model, probes, stored_.noise_floor(subfolder), result_);
    }
    if (result_.mismatch || venue.is_emulated()) return;
    const Batch inputs = probes.empty() ? made_up_inputs(venue, part, *model) : probes.back().inputs;
    const std::unique_ptr<Runner> as_written = model->is_random() ? venue.open(part) : nullptr;
    side.latency_ms = latency_ms(as_written ? *as_written : model->runner(), in_types_of(model->runner(), inputs));
  }

  std::vector<AnsweredProbe> probes_of(const std::string& subfolder) {
    const fs::path place = subfolder.empty() ? folder_ : folder_ / subfolder;
    if (is_file(place / kProbesFile)) {
      result_.inputs_from = "the stored probes";
      return read_probes(place / kProbesFile);
    }
    const fs::path& named = stored_.present() ? place : folder_;  // Only `optimize` writes a report.
    if (without_probes_.insert(named).second)
      progress_.warn(text("'{}' holds no probes, so its answers were not checked; `optimize` stores them", named));
    return {};
  }

  Batch made_up_inputs(const Venue& venue, const std::string& part, const Examinee& model) {
    if (const auto signatures = venue.diffusion_signatures(); !signatures.empty()) {
      const Rehearsal rehearsal = rehearse(host_, folder_, signatures, nullptr, {}, progress_);
      return rehearsal.calls.at(venue.is_nameless() ? signatures.begin()->first : part).probes.back();
    }
    const Signature named = signature_for_samples(signature_of(model.graph()), &model.graph());
    if (attends_to_encoder(named)) return made_up_steps(named, folder_).workload;
    Samples samples(host_, signature_of(model.graph()), {}, {}, &model.graph());
    return choose_cases(samples, {}, &model.runner()).all.back().inputs;
  }

  void check_stored_picture(const Venue& venue) {
    if (skipped_a_part_ || !host_.can_tokenize()) {
      progress_.warn(text("the picture of '{}' was not checked: {}", venue.source().path,
                          skipped_a_part_ ? "a part could not be run" : "its prompt needs the Python package"));
      return;
    }
    const bool on_engine = venue.source().kind == Source::Kind::kArtifact;
    const double limit = allowed_picture_loss(stored_.picture_loss(on_engine ? "burnish" : "onnxruntime"));
    compare_picture(host_, venue, folder_, read_picture_probe(folder_ / kPictureFile), limit, result_, progress_);
  }

  Host& host_;
  const fs::path& folder_;
  const VerifyOptions& options_;
  Verification& result_;
  Progress& progress_;
  StoredReport stored_;
  std::set<fs::path> without_probes_;
  bool skipped_a_part_ = false;
};

}  // namespace

void verify_folder(Host& host, const fs::path& folder, const VerifyOptions& options, Verification& result,
                   Progress& progress) {
  if (!options.data.empty()) fail("a folder is checked against its own probes; for --data, name a second model");
  FolderCheck(host, folder, options, result, progress).run();
}

}  // namespace burnish
