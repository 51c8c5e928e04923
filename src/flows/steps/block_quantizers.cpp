// Weights alone in 4 or 8 bits: of an ONNX file's nodes, or of a checkpoint's modules.

#include <algorithm>

#include "flows/steps/blocks.h"
#include "flows/steps/node_names.h"
#include "passes/edit/quantized.h"

namespace burnish::flows {
namespace {

using enum Option::Type;

constexpr std::string_view kBlockSizes = "16 32 64 128 256 -1";

void settle(Field& options, const Accelerator& /*accelerator*/, std::vector<std::string>& warnings) {
  settle_bits(options, "bits", warnings);
}

void finish(StepWork& work, Draft& draft, Piece& piece, Lowering& lowering, const Graph& rounded) {
  if (layers_of(rounded).size() == lowering.layers().size() && !lowering.layers().empty() && draft.pieces.size() == 1 &&
      std::ranges::none_of(rounded.body.nodes, [](const Node& node) { return node.op.contains("Quantized"); })) {
    work.warn("it found no weights to round");
  }
  draft.is_lossy = true;
  if (draft.format != Format::kOnnx) draft.format = Format::kUnfinished;
  piece.graph = draft.format == Format::kOnnx ? lowering.finished(rounded) : rounded;
}

void round_nodes(StepWork& work, Draft& draft, const BlockFormat& usual, bool takes_tables) {
  const Field& options = work.options;
  const BlockFormat format{options["bits"].integer(usual.bits), options["block_size"].integer(usual.size),
                           options["is_symmetric"].flag(usual.symmetric)};
  for (Piece& piece : draft.pieces) {
    Lowering lowering(work, draft, piece, Lowering::Raises::kLinears);
    const std::set<const Node*> wanted =
        lowering.nodes_wanted(options["nodes_to_exclude"], options["nodes_to_include"]);
    const auto choose = [&](const Weights& weights) -> std::optional<BlockFormat> {
      if (!wanted.contains(&weights.node) || (weights.is_table && !takes_tables)) return std::nullopt;
      return format;
    };
    finish(work, draft, piece, lowering, round_in_blocks(work, lowering, choose, false));
    piece.graph = with_accuracy_level(piece.graph, options["accuracy_level"].integer(0));
  }
}

void vet_modules(const Field& options) {
  for (const auto& [module, settings] : options["overrides"].members()) BlockFormat().changed_by(settings);
}

void round_modules(StepWork& work, Draft& draft, bool by_gptq) {
  const Field& options = work.options;
  const BlockFormat usual = BlockFormat{4, 128, false}.changed_by(options);
  const std::vector<std::string> skipped = options["modules_to_not_convert"].strings();
  std::set<std::string> seen;
  const auto choose = [&](const Weights& weights) -> std::optional<BlockFormat> {
    BlockFormat format = usual.changed_by(draft.attributes[attribute::kWeightFormats][weights.module]);
    for (const auto& [name, settings] : options["overrides"].members()) {
      if (!is_module(weights.module, name)) continue;
      format = format.changed_by(settings);
      seen.insert(name);
    }
    const bool is_taken = weights.is_table ? options["embeds"].flag(false)
                                           : weights.module != kHeadModule || options["lm_head"].flag(false);
    if (!is_taken ||
        std::ranges::any_of(skipped, [&](const std::string& name) { return weights.module.contains(name); }))
      return std::nullopt;
    return format;
  };
  for (Piece& piece : draft.pieces) {
    Lowering lowering(work, draft, piece, Lowering::Raises::kLinears);
    finish(work, draft, piece, lowering, round_in_blocks(work, lowering, choose, by_gptq));
  }
  for (const auto& [name, settings] : options["overrides"].members()) {
    if (!seen.contains(name)) work.warn("overrides: the model has no module '{}' that is still in floats", name);
  }
}

void spell_as_qdq(StepWork& work, Draft& draft) {
  const Field& options = work.options;
  // ONNX Runtime fuses the nodes again as it loads, and then rounds their inputs as it likes.
  draft.is_lossy = true;
  for (Piece& piece : draft.pieces) {
    const std::vector<std::string> excluded = own_node_names(piece.graph, options["nodes_to_exclude"], work.warnings);
    std::optional<Graph> spelled = nbits_to_qdq(piece.graph, {options["use_transpose_op"].flag(false),
                                                              options["use_int4"].flag(false),
                                                              options["use_signed_int"].flag(false),
                                                              options["add_zero_point"].flag(false),
                                                              {excluded.begin(), excluded.end()}});
    if (!spelled)
      work.warn("{} has no MatMulNBits that can be spelled so", draft.pieces.size() == 1 ? "the model" : piece.name);
    if (spelled) piece.graph = std::move(*spelled);
  }
}

std::vector<Option> node_options(std::initializer_list<Option> further) {
  std::vector<Option> options = {{"bits", kInteger, "2 4 8"},
                                 {"block_size", kInteger, kBlockSizes},
                                 {"accuracy_level", kInteger, "0 1 2 3 4"},
                                 {"nodes_to_exclude", kTexts},
                                 {"nodes_to_include", kTexts},
                                 not_honoured("axis", "0", "blocks lie along the axis that is summed over")};
  options.insert(options.end(), further);
  return with_file_options(std::move(options));
}

std::vector<Option> module_options(std::initializer_list<Option> further) {
  std::vector<Option> options = {{"bits", kInteger, "2 4 8", "[4,8]"},
                                 {"group_size", kInteger, kBlockSizes, "[128,64,32,16,-1]"},
                                 {"sym", kFlag, "", "[false,true]"},
                                 {"lm_head", kFlag, "", "[false,true]"},
                                 {"modules_to_not_convert", kTexts},
                                 {"overrides"},
                                 not_honoured("moe", "false", "Burnish builds no mixture of experts"),
                                 not_honoured("quantize_vision", "false", "all layers are treated alike")};
  options.insert(options.end(), further);
  return options;
}

}  // namespace

std::vector<StepKind> block_quantizers() {
  using Gives = StepKind::Gives;
  constexpr std::string_view kOneRounding = "each block gets the range that rounds it best";
  return {
      {.name = "OnnxBlockWiseRtnQuantization",
       .options = node_options({{"is_symmetric", kFlag}}),
       .settle = settle,
       .apply = [](StepWork& work, Draft& draft) { round_nodes(work, draft, {4, 128, true}, true); }},
      {.name = "OnnxMatMul4Quantizer",
       .takes_data = true,
       .options = node_options({{"is_symmetric", kFlag},
                                not_honoured("algorithm", R"("DEFAULT")", kOneRounding),
                                not_honoured("weight_only_quant_configs", "{}", kOneRounding)}),
       .settle = settle,
       .apply = [](StepWork& work, Draft& draft) { round_nodes(work, draft, {4, 32, true}, false); }},
      {.name = "OnnxKQuantQuantization",
       .options =
           node_options({not_honoured("customized_weight_config", "{}", "give those nodes a pass of their own")}),
       .settle = settle,
       .apply = [](StepWork& work, Draft& draft) { round_nodes(work, draft, {4, 32, false}, false); }},
      {.name = "OnnxHqqQuantization",
       .options = node_options({}),
       .settle = settle,
       .apply = [](StepWork& work, Draft& draft) { round_nodes(work, draft, {4, 128, false}, false); }},
      {.name = "Rtn",
       .needs_onnx = false,
       .gives = Gives::kSameFormat,
       .options = module_options({{"embeds", kFlag}}),
       .vet = vet_modules,
       .settle = settle,
       .apply = [](StepWork& work, Draft& draft) { round_modules(work, draft, false); }},
      {.name = "Gptq",
       .old_names = "GptqQuantizer GptqModel",
       .needs_onnx = false,
       .gives = Gives::kSameFormat,
       .takes_data = true,
       .options = module_options({not_honoured("damp_percent", "0.1", "Burnish damps by a tenth"),
                                  not_honoured("desc_act", "false", "channels are rounded in their own order")}),
       .vet = vet_modules,
       .settle = settle,
       .apply = [](StepWork& work, Draft& draft) { round_modules(work, draft, true); }},
      {.name = "MatMulNBitsToQDQ",
       .options = with_file_options({{"use_transpose_op", kFlag},
                                     {"use_int4", kFlag},
                                     {"use_signed_int", kFlag},
                                     {"add_zero_point", kFlag},
                                     {"nodes_to_exclude", kTexts}}),
       .apply = spell_as_qdq},
  };
}

}  // namespace burnish::flows
