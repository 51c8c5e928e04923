#include "workflow/verify_folder.h"

#include <algorithm>

#include "base/error.h"
#include "base/folder.h"
#include "measure/comparison.h"
#include "measure/timing.h"
#include "models/config.h"
#include "runners/stopwatch.h"
#include "runtime/artifact.h"
#include "workflow/cases.h"
#include "workflow/examinee.h"
#include "workflow/output_folder.h"
#include "workflow/stored_probes.h"
#include "workflow/verify_lossy.h"

namespace burnish {

namespace fs = std::filesystem;

namespace {

void check_answers(Examinee& model, const std::vector<AnsweredProbe>& probes, Verification& result) {
  std::vector<NoiseFloor::Inputs> batches;
  batches.reserve(probes.size());
  for (const AnsweredProbe& probe : probes) batches.emplace_back(probe.inputs);
  for (const AnsweredProbe& probe : probes) {
    ++result.calls;
    const std::vector<Tensor> answers = model.runner().run(probe.inputs);
    for (const auto& [name, expected] : probe.outputs) {
      const Tensor& actual = answers[model.runner().signature().output_index(name)];
      const double error = compare(expected, actual).error;
      result.max_error = std::max(error, result.max_error.value_or(0));
      if (error <= kLosslessTolerance) continue;
      if (error > result.noise_floor.value_or(0)) result.noise_floor = model.noise_floor(name, batches);
      if (error <= *result.noise_floor && could_be_noise(expected, actual)) continue;
      result.mismatch = mismatch_at_output(model.graph(), name, expected, actual);
      result.mismatch->message = text("in '{}', {}", model.source().path, result.mismatch->message);
      return;
    }
  }
}

// What `optimize` found on more inputs than were stored.
std::optional<double> recorded_noise_floor(const fs::path& folder) {
  if (!is_file(folder / kReportFile)) return std::nullopt;
  const models::Config floor = models::Config::read(folder / kReportFile)["check"]["noise_floor"];
  return floor.present() ? std::optional(floor.real()) : std::nullopt;
}

Batch inputs_to_time(Host& host, const Examinee& model, const std::vector<AnsweredProbe>& probes) {
  if (!probes.empty()) return in_types_of(model.runner(), probes.back().inputs);
  Samples samples(host, signature_of(model.graph()), {}, {}, &model.graph());
  return choose_cases(samples, {}, &model.runner()).all.back().inputs;
}

double latency_ms(const Runner& runner, const Batch& inputs) {
  const Contender calls = [&](int repeats) { return time_calls(runner, inputs, {}, repeats); };
  const Timing timing = time_in_turns({&calls, 1}, [](double) {}).front();
  if (!timing.failure.empty()) fail("{}", timing.failure);
  return timing.seconds() * 1e3;
}

void verify_file(Host& host, const Source& source, const SessionOptions& options,
                 const std::vector<AnsweredProbe>& probes, Verification& result, Progress& progress) {
  progress.step(text("checking {}", source.path));
  if (!has_sound_weights(source, result)) return;
  const std::optional<LossyRecord> lossy = read_lossy_record(source.path);
  if (lossy && !has_recorded_files(source.folder, *lossy, result)) return;
  std::optional<Examinee> opened;
  try {
    opened.emplace(host, source, options);
  } catch (const Error& error) {
    // It was written for a provider that has its precision, which this one need not be.
    if (!lossy || lossy->candidate.status == Status::kOk || result.sides.empty()) throw;
    progress.warn(text("'{}' matches its checksum, but was not run: {}", source.path, error.what()));
    return;
  }
  Examinee& model = *opened;
  result.sides.push_back({source.path, model.runner().runtime(), model.runner().device()});
  if (lossy) {
    result.sides.back().precision = lossy->candidate.precision;
    check_lossy_answers(model, *lossy, probes, result);
  } else {
    check_answers(model, probes, result);
  }
  if (result.mismatch) return;
  const Batch inputs = inputs_to_time(host, model, probes);
  result.sides.back().latency_ms = model.is_random() ? latency_ms(*open_session(host, source, options).runner, inputs)
                                                     : latency_ms(model.runner(), inputs);
}

}  // namespace

bool has_sound_weights(const Source& source, Verification& result) {
  if (source.kind != Source::Kind::kArtifact) return true;
  read_artifact(source.path);  // What cannot be read at all is bad input.
  try {
    check_artifact_weights(source.path);
  } catch (const Error& error) {
    result.mismatch = {error.what()};
    return false;
  }
  result.notes.push_back(text("The weights of '{}' match their checksums.", source.path));
  return true;
}

void verify_folder(Host& host, const fs::path& folder, const VerifyOptions& options, Verification& result,
                   Progress& progress) {
  if (!options.data.empty()) fail("a folder is checked against its own probes; for --data, name a second model");
  std::vector<AnsweredProbe> probes;
  if (is_file(folder / kProbesFile)) {
    probes = read_probes(folder / kProbesFile);
    result.inputs_from = "the stored probes";
    result.noise_floor = recorded_noise_floor(folder);
  } else {
    progress.warn(text("'{}' holds no probes, so its answers were not checked; `optimize` stores them", folder));
  }
  const SessionOptions& asked = options.session;
  const bool both = asked.device.empty() == asked.providers.empty();
  if (is_file(folder / kArtifactName) && (both || !asked.device.empty())) {
    const SessionOptions engine{.device = both ? "cpu" : asked.device, .threads = asked.threads};
    verify_file(host, {Source::Kind::kArtifact, folder / kArtifactName, folder}, engine, probes, result, progress);
  }
  if (is_file(folder / kOnnxName) && (both || !asked.providers.empty()) && !result.mismatch) {
    SessionOptions ort{.providers = asked.providers, .threads = asked.threads};
    if (asked.providers.empty()) ort.providers = {{"cpu"}};
    if (asked.providers.empty() && !result.sides.empty() && host.onnxruntime_library().empty()) {
      progress.warn(text("{} was not checked: ONNX Runtime is not installed", kOnnxName));
    } else {
      verify_file(host, {Source::Kind::kOnnx, folder / kOnnxName, folder}, ort, probes, result, progress);
    }
  }
  if (result.sides.empty() && !result.mismatch) fail("'{}' has no file for that runtime", folder);
}

}  // namespace burnish
