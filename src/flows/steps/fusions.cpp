// Fused operators and 16-bit floats.

#include <algorithm>

#include "flows/steps/kind.h"
#include "flows/steps/lowering.h"
#include "flows/steps/node_names.h"
#include "flows/steps/opsets.h"
#include "passes/simplify.h"
#include "targets/lower.h"
#include "targets/table.h"

namespace burnish::flows {
namespace {

using enum Option::Type;

struct Switch {
  std::string_view name;
  /// The operators that are not fused when it has the value `forbids_when`.
  std::string_view operators;
  bool forbids_when = false;
};

// One that is on only permits: the target's table decides.
constexpr Switch kSwitches[] = {
    {"enable_attention", "Attention MultiHeadAttention"},
    {"use_multi_head_attention", "Attention", true},
    {"enable_rotary_embeddings", "RotaryEmbedding"},
    {"enable_layer_norm", "SimplifiedLayerNormalization SkipLayerNormalization SkipSimplifiedLayerNormalization"},
    {"enable_skip_layer_norm", "SkipLayerNormalization SkipSimplifiedLayerNormalization"},
    {"enable_gelu", "Gelu FastGelu BiasGelu QuickGelu BiasSplitGelu"},
    {"enable_bias_gelu", "BiasGelu"},
    {"enable_bias_splitgelu", "BiasSplitGelu"},
    {"enable_bias_add", "BiasAdd"},
    {"enable_nhwc_conv", "NhwcConv"},
    {"enable_group_norm", "GroupNorm"},
    {"enable_bias_skip_layer_norm"},
    {"enable_embed_layer_norm"},
    {"enable_skip_group_norm"},
    {"enable_packed_qkv"},
    {"enable_packed_kv"},
    {"enable_shape_inference"},
    {"enable_gemm_fast_gelu"},
    {"enable_qordered_matmul"},
};

constexpr std::string_view kLayout = "group_norm_channels_last";
constexpr int64_t kOpsetOfLayerNormalization = 17;

bool refuses_channels_first(const Target& target) {
  const TensorType image{DType::kFloat16, Shape{1, 32, 32, 32}};
  const TensorType vector{DType::kFloat32, Shape{32}};
  const auto objects = [&](int channels_last) {
    return !target
                .objection("com.microsoft.GroupNorm", std::array{image, vector, vector},
                           {{"activation", 0}, {"channels_last", channels_last}, {"epsilon", 1e-5F}, {"groups", 4}},
                           {&image, 1})
                .empty();
  };
  return objects(0) && !objects(1);
}

void vet_fusion(const Field& options) {
  for (const Switch& each : kSwitches) options["optimization_options"][each.name].flag(false);
  options["optimization_options"][kLayout].flag(false);
}

void settle_switches(Field& options, const Target& target, std::vector<std::string>& warnings) {
  Field switches = options["optimization_options"];
  for (const auto& [name, value] : options["optimization_options"].members()) {
    if (name == kLayout && !value.flag(true) && refuses_channels_first(target)) {
      warnings.push_back(
          value.remark("corrected to true, as {} runs GroupNorm only with the channels last", target.provider));
      switches.set(name, true);
    } else if (name == kLayout && value.flag(false) && target.name == "dml") {
      warnings.push_back(value.remark("it is not honoured, as DirectML chooses its own layouts"));
    } else if (name == "force_fp16_inputs") {
      warnings.push_back(
          value.remark("it is not honoured: GroupNorm's weights stay float32, which every provider takes"));
    } else if (name != kLayout && std::ranges::count(kSwitches, name, &Switch::name) == 0 && value != Field(false)) {
      warnings.push_back(value.remark("it is not honoured"));
    }
  }
  if (switches.present()) options.set("optimization_options", switches);
}

void settle_fusion(Field& options, const Accelerator& accelerator, std::vector<std::string>& warnings) {
  const Target target = target_of(accelerator);
  settle_switches(options, target, warnings);
  if (accelerator.provider == "CPUExecutionProvider" && options["float16"].flag(false)) {
    warnings.push_back(options["float16"].remark(
        "corrected to false, as the CPU's provider computes in float32; OnnxFloatToFloat16 insists"));
    options.set("float16", false);
  }
  if (accelerator.provider == "CPUExecutionProvider" && options["use_gpu"].flag(false)) {
    warnings.push_back(options["use_gpu"].remark("corrected to false, as the target is the CPU"));
  }
  // The graph itself tells these.
  for (const char* hint : {"model_type", "num_heads", "num_key_value_heads", "hidden_size", "use_gpu"})
    options.erase(hint);
}

std::set<std::string> permitted_fusions(const Target& target, const Field& options) {
  std::set<std::string> names;
  if (target.only_fusions || options["only_onnxruntime"].flag(false)) return names;
  for (const Table* table = target.table; table != nullptr; table = table->fallback) {
    for (const Capability& row : table->capabilities) names.emplace(row.op.substr(row.op.rfind('.') + 1));
  }
  for (const Switch& each : kSwitches) {
    if (options["optimization_options"][each.name].flag(!each.forbids_when) != each.forbids_when) continue;
    for (const std::string& op : words_of(each.operators)) names.erase(op);
  }
  return names;
}

void keep_in_float32(StepWork& work, const Piece& piece, const Field& operators, const Field& nodes,
                     Lowering& lowering) {
  lowering.options().keep_operators = operators.strings();
  lowering.options().keep_nodes = own_node_names(piece.graph, nodes, work.warnings);
}

void fuse(StepWork& work, Draft& draft) {
  const Field& options = work.options;
  draft.is_lossy = options["float16"].flag(false);
  for (Piece& piece : draft.pieces) {
    const int64_t opset = opset_of(piece.graph);
    // The CPU's provider finds a norm in its parts as it loads, which in 16 bits would have to stay in float32.
    if (draft.is_lossy && opset < kOpsetOfLayerNormalization &&
        options["optimization_options"]["enable_layer_norm"].flag(true)) {
      work.warn("the opset is raised from {} to {}, which has LayerNormalization", opset, kOpsetOfLayerNormalization);
      piece.graph = in_opset(piece.graph, kOpsetOfLayerNormalization);
    }
    Lowering lowering(work, draft, piece);
    lowering.target().only_fusions = permitted_fusions(work.target(), options);
    lowering.options().keep_io_types = options["keep_io_types"].flag(true);
    if (draft.is_lossy) keep_in_float32(work, piece, options["force_fp32_ops"], options["force_fp32_nodes"], lowering);
    Graph graph = draft.is_lossy ? lowering.in_half(DType::kFloat16) : lowering.finished(lowering.graph());
    for (const Port& port : options["input_int32"].flag(false) ? signature_of(graph).inputs : std::vector<Port>()) {
      if (port.type.dtype == DType::kInt64) graph = with_input_type(graph, port.name, DType::kInt32);
    }
    piece.graph = std::move(graph);
  }
}

void to_half(StepWork& work, Draft& draft, const Field& keeps_ports, const Field& operators) {
  draft.is_lossy = true;
  for (Piece& piece : draft.pieces) {
    Lowering lowering(work, draft, piece);
    lowering.options().keep_io_types = !keeps_ports.is_list() && keeps_ports.flag(false);
    keep_in_float32(work, piece, operators, work.options["node_block_list"], lowering);
    Graph graph = lowering.in_half(DType::kFloat16);
    for (const std::string& name : keeps_ports.is_list() ? keeps_ports.strings() : std::vector<std::string>()) {
      if (find_input(graph, name) != nullptr)
        graph = with_input_type(graph, name, find_input(piece.graph, name)->type.dtype);
      if (std::ranges::count(graph.output_names, name) > 0)
        graph =
            with_output_type(graph, name, signature_of(piece.graph).outputs[output_position(graph, name)].type.dtype);
    }
    piece.graph = std::move(graph);
  }
}

void vet_half(const Field& options) {
  const Field ports = options["keep_io_types"];
  if (ports.is_list()) {
    ports.strings();
  } else {
    ports.flag(false);
  }
}

void simplify_all(StepWork& /*work*/, Draft& draft) {
  for (Piece& piece : draft.pieces) piece.graph = lower_to_plain_onnx(simplify(piece.graph));
}

}  // namespace

std::vector<StepKind> fusions() {
  constexpr std::string_view kNoClamping = "what would not fit in 16 bits stays in float32, and is never clamped";
  constexpr std::string_view kOneSimplifier = "Burnish has one simplifier, which runs whole";
  constexpr std::string_view kOnlySafe = "every node that can safely be converted is";
  return {
      {.name = "OrtTransformersOptimization",
       .options = with_file_options(
           {{"model_type", kText},
            {"num_heads", kInteger},
            {"num_key_value_heads", kInteger},
            {"hidden_size", kInteger},
            {"optimization_options"},
            {"use_gpu", kFlag},
            {"only_onnxruntime", kFlag},
            {"float16", kFlag},
            {"keep_io_types", kFlag},
            {"force_fp32_ops", kTexts},
            {"force_fp32_nodes", kTexts},
            {"input_int32", kFlag},
            not_honoured("opt_level", "0", "ONNX Runtime applies its own optimizations as it loads the file"),
            not_honoured("force_fp16_inputs", "{}", "each operand gets the type that its provider takes"),
            not_honoured("use_gqa", "false", "Burnish writes no GroupQueryAttention")}),
       .vet = vet_fusion,
       .settle = settle_fusion,
       .apply = fuse},
      {.name = "OnnxPeepholeOptimizer",
       .old_names = "OnnxModelOptimizer OnnxQuantizationPreprocess",
       .options = with_file_options({not_honoured("onnxscript_optimize", "true", kOneSimplifier),
                                     not_honoured("onnxoptimizer_optimize", "true", kOneSimplifier),
                                     not_honoured("fuse_reshape_operations", "true", kOneSimplifier),
                                     // It does both in any case.
                                     {"fix_com_microsoft_opset", kFlag},
                                     {"cast_chain_elimination", kFlag}}),
       .apply = simplify_all},
      {.name = "OnnxFloatToFloat16",
       .options = with_file_options({{"keep_io_types"},
                                     {"op_block_list", kTexts},
                                     {"node_block_list", kTexts},
                                     {"use_symbolic_shape_infer", kFlag},
                                     {"disable_shape_infer", kFlag},
                                     not_honoured("min_positive_val", "1e-7", kNoClamping),
                                     not_honoured("max_finite_val", "1e4", kNoClamping),
                                     not_honoured("op_include_list", "[]", kOnlySafe),
                                     not_honoured("node_include_list", "[]", kOnlySafe)}),
       .vet = vet_half,
       .apply =
           [](StepWork& work, Draft& draft) {
             to_half(work, draft, work.options["keep_io_types"], work.options["op_block_list"]);
           }},
      {.name = "OrtMixedPrecision",
       .options = with_file_options({{"op_block_list", kTexts}, not_honoured("atol", "1e-6", kNoClamping)}),
       .apply =
           [](StepWork& work, Draft& draft) {
             const Field usual =
                 Field::list({"SimplifiedLayerNormalization", "SkipSimplifiedLayerNormalization", "Relu", "Add"});
             to_half(work, draft, false, work.options["op_block_list"].otherwise(usual));
           }},
  };
}

}  // namespace burnish::flows
