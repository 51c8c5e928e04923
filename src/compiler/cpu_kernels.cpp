#include "compiler/cpu_kernels.h"

#include <array>
#include <cmath>

#include "compiler/cpu_lowering.h"
#include "compiler/elementwise_fusion.h"
#include "compiler/image/ops.h"
#include "compiler/math_kernels.h"
#include "compiler/movement_kernels.h"
#include "ir/ops/rotary.h"
#include "runtime/cpu/group_norm.h"
#include "runtime/cpu/kernels.h"
#include "runtime/cpu/recurrence.h"

namespace burnish {
namespace {

std::vector<Tensor> weights_of(const Graph& graph, const Node& gemm) {
  std::vector<Tensor> weights;
  for (size_t input = 3; input < gemm.inputs.size(); input += 2) {
    weights.push_back(graph.constant(gemm.inputs[input])->materialize());
  }
  return weights;
}

// After the last comes the first, of the next call. Inside a subgraph there is no telling.
std::vector<Tensor> weights_after(const Graph& graph, const Node& gemm) {
  const std::vector<Node>& nodes = graph.body.nodes;
  if (std::less()(&gemm, nodes.data()) || !std::less()(&gemm, nodes.data() + nodes.size()))
    return weights_of(graph, gemm);
  size_t place = &gemm - nodes.data();
  do place = (place + 1) % nodes.size();
  while (!nodes[place].is("PackedGemm"));
  return weights_of(graph, nodes[place]);
}

std::unique_ptr<Kernel> make_transformer_kernel(const Graph& graph, const Node& node, Isa isa) {
  const cpu::Routines& routines = cpu::routines_for(isa);
  const Attributes& attributes = node.attributes;
  if (node.is("PackedGemm")) {
    return cpu::make_gemm(routines, static_cast<cpu::Activation>(attributes.integer("activation")),
                          weights_of(graph, node), weights_after(graph, node));
  }
  if (node.is("SumNorm")) return cpu::make_sum_norm(routines, attributes.real("epsilon"));
  if (node.is("GroupNorm") && cpu_implements(graph, node)) {
    return cpu::make_group_norm(isa, attributes.integer("groups"), attributes.real("epsilon"), false);
  }
  if (node.is("SequencePool")) return cpu::make_pool(routines, ops::pool_mode(attributes));
  if (node.is("Rotary") && cpu_implements(graph, node)) {
    return cpu::make_rotary(ops::rotary_width(attributes, graph.type(node.inputs[0])),
                            attributes.integer("interleaved") != 0);
  }
  if (node.is("SequenceAttention")) {
    const auto type = [&](size_t input) -> const TensorType& { return graph.type(node.inputs[input]); };
    const ConstantPtr bias = graph.constant(node.input(4));
    return cpu::make_attention(routines, {.sizes = ops::head_sizes(attributes, type(0), type(1), type(2)),
                                          .scale = attributes.real("scale"),
                                          .causal = attributes.integer("causal") != 0,
                                          .mask_fill = attributes.real("mask_fill"),
                                          .guard = ops::softmax_guard(attributes),
                                          .distance_bias = bias ? bias->materialize() : Tensor()});
  }
  return nullptr;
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
