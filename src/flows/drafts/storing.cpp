#include "flows/drafts/storing.h"

#include <algorithm>

#include "base/atomic_file.h"
#include "base/folder.h"
#include "base/mapped_file.h"
#include "compiler/weight_layout.h"
#include "flows/adapters.h"
#include "flows/examples.h"
#include "formats/onnx/writer.h"
#include "ir/caches.h"
#include "ir/ops/device_copies.h"
#include "models/diffusion/parts.h"
#include "runtime/artifact.h"
#include "targets/refused.h"
#include "targets/violations.h"
#include "workflow/sources/source.h"
#include "workflow/sources/stored_precision.h"

namespace burnish::flows {
namespace {

namespace fs = std::filesystem;

// Where Optimum's classes look for it.
fs::path onnx_name_of(const Draft& draft, const Piece& piece) {
  if (draft.pieces.size() == 1 && !piece.name.ends_with("_merged")) return kOnnxName;
  if (std::ranges::count(kDiffusionParts, piece.name) > 0) return fs::path(piece.name) / kOnnxName;
  return contained_path(piece.name + ".onnx");
}

OnnxWriteOptions write_options(const Draft& draft, const Piece& piece, const Field& options) {
  const bool external = options["save_as_external_data"].flag(false);
  const std::string named = options["external_data_name"].string("");
  const fs::path name = onnx_name_of(draft, piece);
  // Parts that share a folder cannot share a name.
  const std::string data_name = named.empty()                  ? name.filename().string() + ".data"
                                : name.filename() == kOnnxName ? named
                                                               : text("{}.{}", piece.name, named);
  return {.metadata = piece.graph.origin ? std::map<std::string, std::string>() : draft.metadata,
          .max_inline_bytes = external ? 0 : std::numeric_limits<int64_t>::max(),
          .data_name = data_name,
          .max_data_file_bytes = options["all_tensors_to_one_file"].flag(true) ? 0 : 1,
          .opset = draft.opset};
}

void hold_to_target(Piece& piece, const Target& target) {
  if (target.is_cpu()) return;
  piece.graph = decompose_refused(piece.graph, target);
  for (const Violation& each : violations(piece.graph, target)) {
    if (!ops::is_device_copy(each.op)) fail("{} cannot run {}: {}", target.name, each.op, each.reason);
  }
}

}  // namespace

void write_pieces(Draft& draft, const fs::path& folder, const Target& target, const Field& options,
                  std::vector<std::string>& warnings) {
  fs::create_directories(folder);
  if (draft.format == Format::kOpenVino) return;
  if (draft.format != Format::kOnnx) {
    Model model{.metadata = draft.metadata};
    for (Piece& piece : draft.pieces) {
      model.parts.push_back({piece.name, piece.graph, cache_pairs(signature_of(piece.graph))});
      piece.file = folder / kArtifactName;
    }
    return write_artifact(draft.format == Format::kEngine ? lay_out_weights(model) : model, folder / kArtifactName);
  }
  for (Piece& piece : draft.pieces) {
    hold_to_target(piece, target);
    piece.file = folder / onnx_name_of(draft, piece);
    fs::create_directories(piece.file.parent_path());
    OnnxWriteOptions own = write_options(draft, piece, options);
    own.notes = &warnings;
    write_onnx(piece.graph, piece.file, own);
  }
}

Stage finish_stage(const Draft& draft, const fs::path& folder, const fs::path& probes_folder) {
  Stage stage{.format = draft.format,
              .is_chain = draft.is_chain,
              .folder = folder,
              .metadata = draft.metadata,
              .attributes = draft.attributes};
  Field side_names = Field::list();
  for (const SideFile& file : draft.side_files) {
    fs::create_directories((folder / file.name).parent_path());
    write_file(folder / file.name, file.source.empty() ? file.contents : read_file(file.source));
    side_names.push(file.name);
  }
  stage.attributes.set(attribute::kSideFiles, side_names)
      .set(attribute::kPrecision, precision_of(draft.pieces.back().graph));
  stage.files = files_under(folder);

  fs::create_directories(probes_folder);
  const auto store = [&](std::span<const Batch> calls, std::string_view kind) {
    if (calls.empty() || calls.front().empty()) return fs::path();
    std::vector<Example> examples(calls.size());
    std::ranges::transform(calls, examples.begin(), [](const Batch& call) { return Example{call}; });
    fs::path file = probes_folder / text("{}-{}.npz", kind, stage.components.size());
    write_examples(examples, file);
    return file;
  };
  for (const Piece& piece : draft.pieces) {
    stage.components.push_back(
        {piece.name, piece.file, store(piece.probes, "probes"), store({&piece.workload, 1}, "workload")});
  }
  return stage;
}

}  // namespace burnish::flows
