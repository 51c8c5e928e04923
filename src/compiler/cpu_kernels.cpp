#include "compiler/cpu_kernels.h"

#include <array>
#include <cmath>

#include "compiler/cpu_lowering.h"
#include "compiler/decoding/attention.h"
#include "compiler/elementwise_fusion.h"
#include "compiler/engine_ops.h"
#include "compiler/image/ops.h"
#include "compiler/math_kernels.h"
#include "compiler/movement_kernels.h"
#include "compiler/quantized/tables.h"
#include "compiler/row_encoding.h"
#include "ir/ops/rotary.h"
#include "runtime/cpu/gemm.h"
#include "runtime/cpu/group_norm.h"
#include "runtime/cpu/kernels.h"
#include "runtime/cpu/recurrence.h"

namespace burnish {
namespace {

cpu::GemmSettings settings_of(const Graph& graph, const Node& gemm, Isa isa) {
  const Attributes& attributes = gemm.attributes;
  cpu::GemmSettings settings{.weight_type = static_cast<DType>(attributes.integer("weight_type")),
                             .reads = engine_ops::encoding_of(attributes.integers("reads")).layout,
                             .activation = static_cast<cpu::Activation>(attributes.integer("activation")),
                             .writes = encoder_of(gemm, isa),
                             .gated = attributes.integer("gated") != 0};
  for (size_t first = cpu::kFirstMatrixOperand; first < gemm.inputs.size(); first += cpu::kOperandsPerMatrix) {
    const auto elements = [&](size_t operand) {
      const ConstantPtr constant = graph.constant(gemm.input(first + operand));
      return constant ? constant->materialize() : Tensor();
    };
    settings.matrices.push_back(
        {elements(cpu::kGemmWeights), elements(cpu::kGemmScales), elements(cpu::kGemmZeroPoints)});
  }
  return settings;
}

// After the last comes the first, of the next call. Inside a subgraph there is no telling.
const Node* gemm_after(const Graph& graph, const Node& gemm) {
  const std::vector<Node>& nodes = graph.body.nodes;
  if (std::less()(&gemm, nodes.data()) || !std::less()(&gemm, nodes.data() + nodes.size())) return &gemm;
  size_t place = &gemm - nodes.data();
  do place = (place + 1) % nodes.size();
  while (!nodes[place].is("PackedGemm"));
  return &nodes[place];
}

std::unique_ptr<Kernel> make_transformer_kernel(const Graph& graph, const Node& node, Isa isa) {
  const cpu::Routines& routines = cpu::routines_for(isa);
  const Attributes& attributes = node.attributes;
  if (node.is("PackedGemm")) {
    return cpu::make_gemm(isa, settings_of(graph, node, isa), settings_of(graph, *gemm_after(graph, node), isa));
  }
  if (node.is("EncodeRows")) return cpu::make_encode_rows(encoder_of(node, isa).value());
  if (node.is("SumNorm")) return cpu::make_sum_norm(routines, attributes.real("epsilon"), encoder_of(node, isa));
  if (node.is("GroupNorm") && cpu_implements(graph, node)) {
    return cpu::make_group_norm(isa, attributes.integer("groups"), attributes.real("epsilon"));
  }
  if (node.is("SequencePool")) return cpu::make_pool(routines, ops::pool_mode(attributes));
  if (node.is("Rotary") && cpu_implements(graph, node)) {
    return cpu::make_rotary(ops::rotary_width(attributes, graph.type(node.inputs[0])),
                            attributes.integer("interleaved") != 0);
  }
  if (node.is("SequenceAttention")) {
    const auto type = [&](size_t input) -> const TensorType& { return graph.type(node.inputs[input]); };
    const ConstantPtr bias = graph.constant(node.input(4));
    return cpu::make_attention(isa, {.sizes = ops::head_sizes(attributes, type(0), type(1), type(2)),
                                     .scale = attributes.real("scale"),
                                     .causal = attributes.integer("causal") != 0,
                                     .mask_fill = attributes.real("mask_fill"),
                                     .guard = ops::softmax_guard(attributes),
                                     .distance_bias = bias ? bias->materialize() : Tensor(),
                                     .encoder = encoder_of(node, isa)});
  }
  return make_table_kernel(graph, node);
}

std::unique_ptr<Kernel> make_recurrent_kernel(const Graph& graph, const Node& node, Isa isa) {
  constexpr size_t kPeepholes = 7;
  const bool lstm = node.is("LSTM");
  if (!lstm && !node.is("GRU")) return nullptr;
  const Attributes& settings = node.attributes;
  const ConstantPtr input_weights = graph.constant(node.inputs[1]);
  const ConstantPtr state_weights = graph.constant(node.inputs[2]);
  const auto is_usable = [](const ConstantPtr& weights) {
    return weights && weights->shape().rank() == 3 && weights->shape().count() > 0;
  };
  bool all_floats = true;
  for (const size_t input : {0, 1, 2, 3, 5, 6}) {
    const TensorType& type = graph.type(node.input(input));
    all_floats = all_floats && (!type.present() || type.dtype == DType::kFloat32);
  }
  const bool usual = settings.strings("activations").empty() && std::isinf(settings.real("clip")) &&
                     (lstm ? settings.integer("input_forget") == 0 : settings.integer("linear_before_reset") != 0);
  if (!all_floats || !usual || node.input(kPeepholes) != ValueId::kNone || !is_usable(input_weights) ||
      !is_usable(state_weights)) {
    return nullptr;
  }
  return cpu::make_recurrence(isa, {lstm, settings.integer("layout") != 0, settings.string("direction") == "reverse",
                                    input_weights, state_weights});
}

// Each gives null for a node that is not its own, or that it cannot do.
// clang-format off
constexpr std::array kKernelMakers = {
    make_image_kernel,
    make_elementwise_kernel,
    make_math_kernel,
    make_movement_kernel,
    make_recurrent_kernel,
    make_decoding_kernel,
    make_transformer_kernel,
};
// clang-format on

}  // namespace

std::unique_ptr<Kernel> make_cpu_kernel(const Graph& graph, const Node& node, Isa isa) {
  for (const auto make : kKernelMakers) {
    if (auto kernel = make(graph, node, isa)) return kernel;
  }
  return node.definition->reference == nullptr ? nullptr : cpu::make_reference(*node.definition, node.attributes);
}

}  // namespace burnish
