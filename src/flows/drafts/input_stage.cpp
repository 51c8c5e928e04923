#include "flows/drafts/input_stage.h"

#include <algorithm>

#include "flows/drafts/loading.h"
#include "flows/drafts/pytorch.h"
#include "workflow/sources/adapter.h"
#include "workflow/sources/onnx_input.h"
#include "workflow/sources/stored_precision.h"

namespace burnish::flows {
namespace {

namespace fs = std::filesystem;

void add_files(const Project& project, Stage& stage) {
  const auto add = [&](const fs::path& file) {
    fs::path whole = fs::absolute(file).lexically_normal();
    if (std::ranges::count(stage.files, whole) == 0) stage.files.push_back(whole);
    return whole;
  };
  std::ranges::for_each(project.source_files, add);
  const Subject& first = project.parts.front();
  if (stage.folder.empty() && !first.folder.empty()) stage.folder = fs::absolute(first.folder).lexically_normal();
  stage.metadata = first.model.metadata;
  stage.attributes.set(attribute::kPrecision, precision_of(first.graph()));
  if (first.given_files.empty()) {
    stage.format = Format::kCheckpoint;
    return;
  }
  const std::vector<std::string> wanted = stage.attributes[attribute::kBuild]["components"].strings();
  for (const Subject& part : project.parts) {
    if (stage.source.empty() || wanted.empty() || std::ranges::count(wanted, part.name()) > 0)
      stage.components.push_back({part.name(), add(part.given_files.front())});
  }
  Field side_names = stage.attributes[attribute::kSideFiles].otherwise(Field::list());
  for (const SideFile& file : project.side_files) {
    if (!file.source.empty()) side_names.push(add(file.source).lexically_relative(stage.folder));
  }
  stage.attributes.set(attribute::kSideFiles, side_names);
}

}  // namespace

Stage input_stage(Host& host, Cache& cache, const InputModel& model, Progress& progress) {
  Stage stage;
  stage.attributes.set(attribute::kBuild, Field::object({{"task", model.task},
                                                         {"components", Field::list_of(model.components)},
                                                         {"splits_decoder", model.splits_decoder},
                                                         {"as_in_script", model.as_in_script},
                                                         {"io_config", model.io_config}}));
  if (model.inference_settings.present()) stage.attributes.set(attribute::kInferenceSettings, model.inference_settings);

  if (model.kind == InputModel::Kind::kComposite) {
    for (size_t index = 0; index < model.files.size(); ++index) {
      const Source source = locate_model(host, model.files[index]);
      if (source.kind != Source::Kind::kOnnx || fs::is_directory(source.path))
        fail("the component '{}' is not one ONNX file", model.files[index]);
      add_files(load_input(host, stage, source.path, progress), stage);
      stage.components.back().name = model.components[index];
    }
  } else if (model.kind == InputModel::Kind::kPyTorch) {
    const Component exported = export_with_pytorch(host, cache, model, progress);
    stage.source = exported.file;
    add_files(load_input(host, stage, stage.source, progress), stage);
    stage.components = {exported};
  } else {
    const Source source = with_adapter(host, locate_model(host, model.path, model.revision), model.adapter);
    stage.source = fs::absolute(source.path).lexically_normal();
    if (!source.adapter.empty()) stage.adapter = fs::absolute(source.adapter).lexically_normal();
    if (source.kind == Source::Kind::kCheckpoint) stage.folder = stage.source;
    if (model.prefers_generation && model.task.empty() && source.kind == Source::Kind::kCheckpoint &&
        metadata_from_settings(source.folder)["task"] == "text-generation") {
      stage.attributes.set(attribute::kBuild,
                           stage.attributes[attribute::kBuild].with("task", "text-generation-with-past"));
    }
    add_files(load_input(host, stage, stage.source, progress), stage);
  }

  progress.minor_step("reading the model");
  CacheKey contents;
  for (const fs::path& file : stage.files) {
    // Nothing is called after a model's own file, so it may be renamed.
    const bool is_model = std::ranges::count(stage.components, file, &Component::file) > 0;
    contents.add(is_model ? "" : file.filename(), cache.content_of(file));
  }
  for (const Component& each : stage.components) contents.add(each.name);
  stage.contents = contents.digest();
  return stage;
}

}  // namespace burnish::flows
