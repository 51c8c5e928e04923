#include "workflow/candidates/pipeline_inputs.h"

#include <algorithm>

#include "base/error.h"
#include "workflow/candidates/workshop.h"
#include "workflow/diffusion/rehearsal.h"
#include "workflow/job/pipeline_options.h"

namespace burnish {

namespace fs = std::filesystem;

namespace {

// Alone in memory, and ONNX Runtime holds the weights twice while it loads.
constexpr int kCopiesOfWeights = 2;

std::unique_ptr<Runner> start_baseline(Host& host, const Subject& subject, const fs::path& scratch) {
  Workshop workshop(host, subject, scratch);
  Entrant baseline(workshop.onnxruntime_version().empty() ? Form::kEngine : Form::kPlainOnnx);
  baseline.is_witness = true;
  const std::string reason = workshop.reason_not_to_run(baseline.form, kCopiesOfWeights);
  if (!reason.empty()) fail("{}: {}", subject.name(), reason);
  workshop.write(baseline);
  std::unique_ptr<Runner> runner = workshop.start(baseline, false);
  fs::remove_all(scratch);  // The worker has read or mapped the files.
  return runner;
}

}  // namespace

std::vector<std::string> read_prompts(const DataSource& data) {
  if (data.empty()) return {};
  const DataFile file = read_data_file(data);
  if (file.texts.empty()) fail("'{}' holds arrays, and the samples of a pipeline are prompts", data.path);
  std::vector<std::string> prompts;
  prompts.reserve(file.texts.size());
  for (const TextSample& sample : file.texts) prompts.push_back(sample.first);
  return prompts;
}

std::optional<Picture> supply_calls(Host& host, Project& project, const std::vector<std::string>& prompts,
                                    bool by_generating, const fs::path& scratch, Progress& progress) {
  RehearsalOptions options{.prompts = prompts};
  for (const Subject& subject : project.parts) options.workloads[subject.name()] = subject.options.workload;
  const auto rehearse_with = [&](const PartOpener& open) {
    return rehearse(host, project.parts.front().folder, signatures_of(project.parts), open, options, progress);
  };
  std::optional<Rehearsal> rehearsal;
  try {
    if (by_generating) {
      rehearsal = rehearse_with([&](const std::string& name) {
        return start_baseline(host, *std::ranges::find(project.parts, name, &Subject::name), scratch);
      });
    }
  } catch (const Error& error) {
    progress.warn(text("the parts get made-up inputs, as the pipeline made no picture: {}", error.what()));
  }
  if (!rehearsal) rehearsal = rehearse_with(nullptr);
  fs::remove_all(scratch);
  for (Subject& subject : project.parts) subject.calls = std::move(rehearsal->calls.at(subject.name()));
  return std::move(rehearsal->picture);
}

}  // namespace burnish
