#include "workflow/job/project.h"

#include <algorithm>

#include "base/atomic_file.h"
#include "base/disk_space.h"
#include "base/error.h"
#include "base/folder.h"
#include "base/mapped_file.h"
#include "formats/onnx/reader.h"
#include "ir/stored_bytes.h"
#include "measure/weights.h"
#include "models/checkpoint_files.h"
#include "models/diffusion/parts.h"
#include "runtime/artifact.h"
#include "workflow/job/encoder_decoder.h"
#include "workflow/job/forms.h"
#include "workflow/job/part_options.h"
#include "workflow/job/pipeline_options.h"
#include "workflow/reports/stored_probes.h"
#include "workflow/sources/adapter.h"
#include "workflow/sources/onnx_input.h"
#include "workflow/sources/source.h"

namespace burnish {

namespace fs = std::filesystem;

namespace {

Model load_model(const Source& source, const BuildOptions& options) {
  if (source.kind == Source::Kind::kCheckpoint) {
    Model model = read_model(source, options.task);
    const std::string fingerprint = vocabulary_fingerprint(source.folder);
    if (!fingerprint.empty()) model.metadata[kVocabularyKey] = fingerprint;
    return model;
  }
  const fs::path& file = source.path;
  // Damaged weights would pass every later check, as the baseline would have them too.
  check_artifact_weights(file);
  Model model = read_artifact(file).model;
  const std::string task = model.metadata.contains("task") ? model.metadata.at("task") : "";
  if (!options.task.empty() && options.task != "auto" && options.task != task) {
    fail("'{}' was compiled for {}, so --task cannot change it", options.model, task);
  }
  return model;
}

bool has_settings(const fs::path& folder) {
  return is_file(folder / "config.json") || is_file(folder / "modules.json") || is_file(folder / kPipelineIndex);
}

Project load_built(const Source& source, const BuildOptions& options, Progress& progress) {
  Model model = load_model(source, options);
  Project project{.adapted_files = source.adapted_files};
  fs::path folder = source.folder;
  if (has_foreign_tokenizer(source)) {
    progress.warn(text("the tokenizer and config beside '{}' are another model's, and are left out", source.path));
    folder.clear();
  } else if (has_settings(folder)) {
    project.side_files = side_files(folder);
  }
  for (Part& part : model.parts) {
    Subject& subject =
        project.parts.emplace_back(Subject{.model = {{std::move(part)}, model.metadata}, .folder = folder});
    if (subject.graph().origin) subject.rewrite = {.nodes_before = node_count(subject.graph())};
    if (!options.adapter.empty()) subject.notes.push_back(text("The adapter '{}' is merged in.", options.adapter));
  }
  if (std::ranges::any_of(project.parts, &Subject::has_rounded_layers)) {
    progress.warn(text("'{}' was built in a lower precision, which cannot be undone; start from the original model",
                       options.model));
  }
  return project;
}

Subject load_onnx_file(const fs::path& path, const BuildOptions& options, std::span<const SideFile> side_files) {
  OnnxFile file = read_onnx(path);
  for (const fs::path& each : file.files) check_apart(each, options.output);
  Subject subject{.model = {.parts = {{.graph = std::move(file.graph)}}},
                  .rewrite = RewriteRecord{.nodes_before = total_of(file.operator_counts)},
                  .notes = as_sentences(file.notes)};
  std::vector<fs::path> taken = {kArtifactName, kReportFile, kPageFile, kProbesFile, kSettingsFile};
  for (const SideFile& side : side_files) taken.push_back(side.name);
  subject.given_names = names_for_copies(file.files, taken);
  subject.given_files = std::move(file.files);
  return subject;
}

Project load_onnx(const Source& source, const BuildOptions& options, Progress& progress) {
  Project project;
  const bool usable = has_usable_settings(source.folder, progress);
  if (usable) project.side_files = side_files(source.folder);
  Subject& subject = project.parts.emplace_back(load_onnx_file(source.path, options, project.side_files));
  if (usable) {
    subject.model.metadata = metadata_from_settings(source.folder);
    subject.folder = source.folder;
  }
  if (std::optional<std::string> part = diffusion_part_like(signature_of(subject.graph()))) {
    subject.model.parts.front().name = std::move(*part);
    subject.folder = source.folder;
  }
  // A task cannot change the graph, so it only says how to measure the outputs.
  if (!options.task.empty() && options.task != "auto") subject.model.metadata["task"] = options.task;
  return project;
}

Project load_onnx_parts(const Source& source, const BuildOptions& options) {
  Project project;
  if (has_settings(source.folder)) project.side_files = side_files(source.folder);
  for (const std::string& name : onnx_parts(source.path)) {
    Subject& subject =
        project.parts.emplace_back(load_onnx_file(source_of_part(source, name).path, options, project.side_files));
    subject.model.parts.front().name = name;
    subject.folder = source.folder;
  }
  if (!is_encoder_decoder(project)) return project;
  for (Subject& subject : project.parts) subject.model.metadata = metadata_from_settings(source.folder);
  return project;
}

}  // namespace

Project load_project(Host& host, const BuildOptions& options, const Device& device, Progress& progress) {
  check_precision_flags(options);
  if (options.output.empty()) fail("the output's path is empty");
  Source source = with_adapter(host, locate_model(host, options.model, options.revision), options.adapter);
  if (!source.adapter.empty()) check_apart(source.adapter, options.output);
  check_apart(source.path, options.output);
  // A folder that Burnish wrote has the graph in its engine file, whichever candidate won.
  if (fs::is_directory(options.model) && source.kind == Source::Kind::kOnnx && is_file(source.folder / kArtifactName)) {
    source = {Source::Kind::kArtifact, source.folder / kArtifactName, source.folder};
  }
  Project project = source.kind != Source::Kind::kOnnx ? load_built(source, options, progress)
                    : is_file(source.path)             ? load_onnx(source, options, progress)
                                                       : load_onnx_parts(source, options);
  if (source.kind == Source::Kind::kArtifact) project.source_files = {source.path};
  if (source.kind == Source::Kind::kCheckpoint) project.source_files = checkpoint_files(source.path);
  if (!source.adapter.empty())
    std::ranges::copy(checkpoint_files(source.adapter), std::back_inserter(project.source_files));
  for (Subject& subject : project.parts) {
    std::ranges::copy(subject.given_files, std::back_inserter(project.source_files));
    subject.options = options;
    subject.device = device;
    if (project.has_several_parts()) subject.place = subject.name();
  }
  if (is_diffusion_model(project.parts)) {
    share_out_pipeline_options(project.parts, progress);
  } else if (project.has_several_parts()) {
    share_out_options(project.parts, project.parts.front().name(), [](DimSizes&) {});
  }
  for (Subject& subject : project.parts) {
    if (!subject.options.shape.empty()) subject.given_names.clear();
    progress.set_topic(subject.place);
    if (subject.place.empty()) {
      apply_options(subject, progress);
    } else {
      with_context(subject.name(), [&] { apply_options(subject, progress); });
    }
  }
  progress.set_topic("");
  return project;
}

Project prepare_project(Host& host, const BuildOptions& options, const Device& device, Progress& progress) {
  Project project = load_project(host, options, device, progress);
  // A check needs a lossless file, and no precision has under an eighth of its bytes.
  check_disk_space(options.output, least_size(project) / (orders_loss(options) && !options.check ? 8 : 1));
  check_weights(project, progress);
  return project;
}

int64_t least_size(const Project& project) {
  std::vector<Part> parts;
  int64_t largest = 0;
  for (const Subject& subject : project.parts) {
    largest = std::max(largest, distinct_weight_bytes(subject.model.parts));
    // ONNX files may repeat each other's weights, which only reading them would show.
    if (!subject.rewrite) parts.push_back(subject.model.parts.front());
  }
  return std::max(largest, distinct_weight_bytes(parts));
}

void check_weights(const Project& project, Progress& progress) {
  for (const Subject& subject : project.parts) {
    // The constants of an ONNX file may well be infinite, as a mask's fill is.
    if (subject.graph().origin) continue;
    progress.set_topic(subject.place);
    progress.minor_step("reading the weights");
    const auto read = [&] { check_weights_finite(subject.graph(), [&](double done) { progress.advance(done); }); };
    subject.place.empty() ? read() : with_context(subject.name(), read);
  }
  progress.set_topic("");
}

void check_no_stale_settings(const Project& project, const OutputFolder& output) {
  for (const Subject& subject : project.parts) {
    const fs::path settings = subject.place / kSettingsFile;
    if (subject.device.target.is_cpu() && output.would_stay(settings)) {
      fail("'{}' is not as Burnish wrote it, and would send the new model to another target; move it",
           subject.options.output / settings);
    }
  }
}

void stage_side_files(const Project& project, std::vector<fs::path> at_root, std::span<const fs::path> of_each_part,
                      OutputFolder& output) {
  if (!of_each_part.empty()) check_no_stale_settings(project, output);
  std::vector<fs::path> names = std::move(at_root);
  for (const SideFile& file : project.side_files) names.push_back(file.name);
  for (const Subject& subject : project.parts) {
    for (const fs::path& name : of_each_part) names.push_back(subject.place / name);
  }
  output.claim(names);
  for (const SideFile& file : project.side_files) {
    write_file(output.stage(file.name), file.source.empty() ? file.contents : read_file(file.source));
  }
}

}  // namespace burnish
