#include "workflow/export/export.h"

#include <algorithm>
#include <iterator>

#include "base/disk_space.h"
#include "base/error.h"
#include "workflow/candidates/convert.h"
#include "workflow/candidates/whole_model.h"
#include "workflow/export/arrangement.h"
#include "workflow/export/client_settings.h"
#include "workflow/export/decoder_pair.h"
#include "workflow/export/onnx_files.h"
#include "workflow/host/hub_cache.h"
#include "workflow/job/pipeline_options.h"

namespace burnish {

namespace fs = std::filesystem;

namespace {

// Past this, the weights are looked at as they are written, so that they are read once.
constexpr int64_t kLargeBytes = int64_t{1} << 30;

// The runs of parts that have one place.
std::vector<std::span<const Subject>> by_folder(std::span<const Subject> parts) {
  std::vector<std::span<const Subject>> folders;
  while (!parts.empty()) {
    const auto end =
        std::ranges::find_if(parts, [&](const Subject& each) { return each.place != parts.front().place; });
    folders.emplace_back(parts.begin(), end);
    parts = {end, parts.end()};
  }
  return folders;
}

void stage_settings(const Project& project, const ExportFlags& flags, OutputFolder& output) {
  if (flags.pad_token_id) set_pad_token(*flags.pad_token_id, output);
  if (flags.for_transformers_js()) announce_to_transformers_js(flags.dtype, output);
  stage_genai_config(project, output);
}

Report export_project(Host& host, const BuildOptions& options, const ExportFlags& flags, Project& project,
                      Progress& progress) {
  // Only a pipeline's parts have folders of their own.
  if (!is_diffusion_model(project.parts)) {
    for (Subject& subject : project.parts) subject.place.clear();
  }
  const int64_t bytes = least_size(project);
  check_disk_space(options.output, flags.dtype == "fp32" ? bytes : bytes / 2);
  const bool watch_weights = bytes > kLargeBytes && flags.dtype == "fp32" && !project.parts.front().rewrite;
  if (!watch_weights) check_weights(project, progress);

  OutputFolder output(options.output, progress);
  std::vector<fs::path> names;
  for (const auto parts : by_folder(project.parts))
    std::ranges::copy(onnx_file_names(parts, flags), std::back_inserter(names));
  if (suits_genai(project) && !flags.for_transformers_js()) names.emplace_back(kGenaiConfigFile);
  check_no_stale_settings(project, output);
  stage_side_files(project, std::move(names), {}, output);
  if (!project.parts.front().rewrite) supply_probes(host, project, options, output.scratch(), progress);

  std::vector<Report> reports;
  for (const auto parts : by_folder(project.parts)) {
    progress.set_topic(parts.front().place);
    std::ranges::move(export_files(host, parts, flags, watch_weights, output, progress), std::back_inserter(reports));
  }
  progress.set_topic("");
  Report report = project.has_several_parts() ? whole_report(options, std::move(reports)) : std::move(reports.front());
  for (Candidate& candidate : report.candidates) {
    candidate.files.erase(std::ranges::unique(candidate.files).begin(), candidate.files.end());
    if (!report.ok) candidate.files.clear();
  }
  report.warnings = progress.warnings();
  if (!report.ok) return report;
  stage_settings(project, flags, output);
  if (!flags.for_transformers_js()) note_cache_shape(project, report);
  for (const fs::path& name : output.staged()) report.files.push_back(name);
  output.publish();
  return report;
}

}  // namespace

Report export_onnx(Host& host, const BuildOptions& options, const ExportFlags& flags, Progress& progress) {
  std::vector<std::string> notes = review_flags(flags);
  const HubCacheScope cache(flags.cache_dir);
  const Device device = find_device(host, options.target);
  std::optional<Project> pair = load_decoder_pair(host, options, device, progress);
  Project project = pair ? std::move(*pair) : load_project(host, options, device, progress);
  const bool is_onnx = project.parts.front().rewrite.has_value();
  if (is_onnx) refuse_flags_of_checkpoints(flags);
  if (is_onnx && flags.legacy && !pair) fail("--legacy needs a checkpoint: an ONNX file is only simplified");
  if (!flags.cache_dir.empty() && fs::exists(options.model))
    notes.emplace_back("--cache_dir is only for what is downloaded.");
  ExportFlags remaining = flags;
  remaining.legacy = flags.legacy && !pair;  // A pair has that form already.
  std::ranges::move(arrange(project, remaining, progress), std::back_inserter(notes));
  Report report = is_onnx && !pair ? simplify_onnx(host, options, project, progress)
                                   : export_project(host, options, flags, project, progress);
  report.notes.insert(report.notes.begin(), notes.begin(), notes.end());
  return report;
}

}  // namespace burnish
