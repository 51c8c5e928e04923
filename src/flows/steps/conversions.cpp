// From a checkpoint to ONNX, and between forms of ONNX that hold the same graph.

#include <algorithm>

#include "flows/steps/kind.h"
#include "flows/steps/lowering.h"
#include "flows/steps/opsets.h"
#include "formats/onnx/standard.h"
#include "ir/caches.h"
#include "passes/decompose.h"
#include "passes/merge_decoders.h"
#include "passes/precision/nbits.h"
#include "targets/lower.h"
#include "workflow/sources/decoder_files.h"

namespace burnish::flows {
namespace {

using enum Option::Type;

constexpr int64_t kOpsetOfLayerNormalization = 17;
constexpr std::string_view kNoPyTorch = "Burnish builds the graph from the checkpoint, and traces nothing";

void vet_opset(const Field& options) { options["target_opset"].integer_in(onnx::kOldestOpset, onnx::kNewestOpset, 0); }

void convert(StepWork& work, Draft& draft) {
  const Field& options = work.options;
  draft.opset = options["target_opset"].integer(0);
  const std::string dtype = options["fp16"].flag(false) ? "float16" : options["torch_dtype"].string("float32");
  for (Piece& piece : draft.pieces) {
    if (piece.graph.origin && draft.opset > 0) piece.graph = in_opset(piece.graph, draft.opset);
    if (!dtype.ends_with("float32")) {
      Lowering lowering(work, draft, piece);
      lowering.options().keep_io_types = false;
      piece.graph = lowering.in_half(dtype.ends_with("bfloat16") ? DType::kBFloat16 : DType::kFloat16);
      draft.is_lossy = true;
      continue;
    }
    if (draft.opset > 0 && draft.opset < kOpsetOfLayerNormalization) {
      piece.graph = decompose(piece.graph, [](const Graph&, const Node& node) { return !node.is("LayerNorm"); });
    }
    piece.graph = lower_to_plain_onnx(spell_as_nbits(piece.graph));
  }
}

void convert_opset(StepWork& work, Draft& draft) {
  for (Piece& piece : draft.pieces)
    piece.graph = in_opset(piece.graph, work.options["target_opset"].integer(onnx::kOwnOpset));
}

void merge(StepWork& work, Draft& draft) {
  const auto takes_past = [](const Piece& piece) {
    return std::ranges::any_of(piece.graph.body.inputs,
                               [&](ValueId input) { return piece.graph[input].name.starts_with(kPastPrefix); });
  };
  const auto second = std::ranges::find_if(draft.pieces, takes_past);
  if (second == draft.pieces.end()) fail("there are no two decoders to merge, as none takes a cache");
  if (second == draft.pieces.begin() && draft.pieces.size() == 1)
    return work.warn("there is nothing to merge: the one decoder serves with and without a cache");
  const auto first = second == draft.pieces.begin() ? second + 1 : second - 1;
  *first = {.name = std::filesystem::path(kMergedDecoderFile).stem(),
            .graph = merge_decoders(first->graph, second->graph),
            .stands_for = {first->name, second->name}};
  draft.pieces.erase(second);
}

}  // namespace

std::vector<StepKind> conversions() {
  const Option opset{"target_opset", kInteger};
  const Option scripts = {"user_script", kPath};
  return {
      {.name = kConversion,
       .needs_onnx = false,
       .options = with_file_options(
           {opset,
            {"torch_dtype", kText, "float32 float16 bfloat16 torch.float32 torch.float16 torch.bfloat16"},
            // These count where the user's PyTorch exports the model.
            {"use_dynamo_exporter", kFlag},
            {"dynamic", kFlag},
            {"optimize", kFlag},
            scripts,
            {"script_dir", kPath},
            not_honoured("merge_adapter_weights", "true", "an adapter is always merged"),
            not_honoured("past_key_value_name", R"("past_key_values")", "caches have Optimum's names"),
            not_honoured("device", R"("cpu")", kNoPyTorch),
            not_honoured("parallel_jobs", "1", kNoPyTorch),
            not_honoured("merge_components", "false", "OptimumMerging does that"),
            not_honoured("save_metadata_for_token_generation", "true", "the config and tokenizer are always written")}),
       .vet = vet_opset,
       .apply = convert},
      {.name = "OptimumConversion",
       .needs_onnx = false,
       .options = with_file_options({opset,
                                     {"components", kTexts},
                                     {"fp16", kFlag},
                                     {"extra_args"},
                                     not_honoured("device", R"("cpu")", kNoPyTorch),
                                     not_honoured("user_script", "null", kNoPyTorch),
                                     not_honoured("script_dir", "null", kNoPyTorch)}),
       .vet = vet_opset,
       .apply = convert},
      {.name = "OptimumMerging", .options = with_file_options({{"strict", kFlag}}), .apply = merge},
      {.name = "OnnxOpVersionConversion",
       .options = with_file_options({opset}),
       .vet = vet_opset,
       .apply = convert_opset},
  };
}

}  // namespace burnish::flows
