#include "flows/drafts/loading.h"

#include <algorithm>

#include "flows/drafts/io_config.h"
#include "flows/examples.h"
#include "flows/fitting.h"
#include "formats/onnx/reader.h"
#include "runtime/artifact.h"
#include "workflow/candidates/convert.h"
#include "workflow/export/arrangement.h"
#include "workflow/export/stand_in.h"
#include "workflow/job/pipeline_options.h"

namespace burnish::flows {
namespace {

namespace fs = std::filesystem;

bool is_wanted(const Stage& stage, const std::string& part) {
  const std::vector<std::string> wanted = stage.attributes[attribute::kBuild]["components"].strings();
  return wanted.empty() || std::ranges::count(wanted, part) > 0;
}

// Of a pipeline's files, a lone part takes those of its own folder.
std::vector<SideFile> side_files_of_part(const std::vector<SideFile>& all, const std::string& part) {
  std::vector<SideFile> own;
  for (SideFile file : all) {
    if (file.name.parent_path() != part) continue;
    file.name = file.name.filename();
    own.push_back(std::move(file));
  }
  return own;
}

void adapt_checkpoint(Host& host, Piece& piece, const Field& build, bool is_alone, std::vector<std::string>& warnings) {
  if (build["as_in_script"].flag(false)) follow_diffusion_script(piece);
  DimSizes example;
  if (build["io_config"].present() && !is_alone) {
    warnings.emplace_back("input_model.io_config is not honoured, as the model has several parts");
  } else if (build["io_config"].present()) {
    example = follow_io_config(piece, build["io_config"].at("input_model.io_config"), warnings);
  }
  const Signature signature = signature_of(piece.graph);
  const auto carried = [&](const Batch& call) {
    try {
      return call.empty() ? call : fit_to(signature, piece.translated(call));
    } catch (const Error&) {
      return Batch();  // A size has been fixed since.
    }
  };
  std::ranges::transform(piece.probes, piece.probes.begin(), carried);
  std::erase_if(piece.probes, [](const Batch& probe) { return probe.empty(); });
  piece.workload = example.empty() ? carried(piece.workload) : Samples(host, signature, {}).workload(example).inputs;
}

void add_project(Host& host, const Stage& stage, Project project, Draft& draft, Progress& progress) {
  const TemporaryFolder scratch;
  supply_probes(host, project, {.precision = "fp32"}, scratch.path() / "calls", progress);
  const bool is_pipeline = is_diffusion_model(project.parts);
  std::erase_if(project.parts,
                [&](const Subject& part) { return !stage.source.empty() && !is_wanted(stage, part.name()); });
  for (const Subject& part : project.parts) {
    Piece& piece = draft.pieces.emplace_back(Piece{part.name(), part.graph()});
    if (!part.given_files.empty()) piece.file = part.given_files.front();
    if (part.calls) std::tie(piece.probes, piece.workload) = std::pair(part.calls->probes, part.calls->workload);
  }
  if (draft.pieces.size() > project.parts.size()) return;
  const Subject& first = project.parts.front();
  draft.folder = first.folder;
  draft.metadata = first.model.metadata;
  draft.adapted_files = project.adapted_files;
  draft.side_files = is_pipeline && !first.place.empty() && project.parts.size() == 1
                         ? side_files_of_part(project.side_files, first.name())
                         : project.side_files;
}

void load_input_pieces(Host& host, const Stage& stage, Draft& draft, Progress& progress,
                       std::vector<std::string>& warnings) {
  if (!stage.source.empty()) add_project(host, stage, load_input(host, stage, stage.source, progress), draft, progress);
  for (size_t index = 0; stage.source.empty() && index < stage.components.size(); ++index) {
    add_project(host, stage, load_input(host, stage, stage.components[index].file, progress), draft, progress);
    draft.pieces.back().name = stage.components[index].name;
  }
  const Field build = stage.attributes[attribute::kBuild];
  for (Piece& piece : draft.pieces) {
    if (stage.format == Format::kCheckpoint) adapt_checkpoint(host, piece, build, draft.pieces.size() == 1, warnings);
  }
  draft.note_input_names();
  for (Piece& piece : draft.pieces) piece.inputs = piece.outputs = {};
  draft.attributes.erase(attribute::kBuild);
}

void load_stored_pieces(const Stage& stage, Draft& draft) {
  const Model engine = stage.format == Format::kOnnx ? Model() : read_artifact(stage.components.front().file).model;
  for (const Component& each : stage.components) {
    draft.pieces.push_back({each.name,
                            stage.format == Format::kOnnx ? read_onnx(each.file).graph : engine.part(each.name).graph,
                            each.file});
  }
  for (const fs::path& file : stage.side_files())
    draft.side_files.push_back({file.lexically_relative(stage.folder), file});
}

}  // namespace

Project load_input(Host& host, const Stage& stage, const fs::path& model, Progress& progress) {
  const Field build = stage.attributes[attribute::kBuild];
  const TemporaryFolder unused;
  const BuildOptions options{.model = model,
                             .output = unused.path(),
                             .task = build["task"].string(""),
                             .adapter = stage.adapter,
                             .precision = "fp32"};
  Project project = load_project(host, options, find_device(host, "cpu"), progress);
  if (!project.parts.front().rewrite && !is_diffusion_model(project.parts)) {
    arrange(project, {.legacy = build["splits_decoder"].flag(false), .library = "transformers"}, progress);
  }
  std::vector<std::string> names;
  std::ranges::transform(project.parts, std::back_inserter(names), &Subject::name);
  for (const Field& wanted : build["components"].items()) {
    if (!stage.source.empty() && std::ranges::count(names, wanted.string()) == 0) {
      fail("the model has no part '{}'; its parts are: {}", wanted.string(), join(names));
    }
  }
  return project;
}

Draft load_draft(Host& host, const Stage& stage, Progress& progress, std::vector<std::string>& warnings) {
  Draft draft{.format = stage.format,
              .is_chain = stage.is_chain,
              .folder = stage.folder,
              .metadata = stage.metadata,
              .attributes = stage.attributes};
  if (stage.attributes[attribute::kBuild].present()) {
    load_input_pieces(host, stage, draft, progress, warnings);
  } else {
    load_stored_pieces(stage, draft);
  }
  for (size_t index = 0; index < stage.components.size(); ++index) {
    Piece& piece = draft.pieces[index];
    const Component& component = stage.components[index];
    const Signature signature = signature_of(piece.graph);
    for (const Example& probe : component.probes.empty() ? std::vector<Example>() : read_examples(component.probes)) {
      piece.probes.push_back(inputs_for(signature, probe.inputs));
    }
    if (!component.workload.empty())
      piece.workload = inputs_for(signature, read_examples(component.workload).front().inputs);
  }
  return draft;
}

}  // namespace burnish::flows
