#include "compiler/cpu_kernels.h"

#include <array>

#include "compiler/cpu_lowering.h"
#include "compiler/elementwise_fusion.h"
#include "compiler/image/ops.h"
#include "compiler/math_kernels.h"
#include "compiler/movement_kernels.h"
#include "ir/ops/rotary.h"
#include "runtime/cpu/group_norm.h"
#include "runtime/cpu/kernels.h"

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
const Node& next_gemm(const Graph& graph, const Node& gemm) {
  const std::vector<Node>& nodes = graph.body.nodes;
  if (std::less()(&gemm, nodes.data()) || !std::less()(&gemm, nodes.data() + nodes.size())) return gemm;
  size_t place = &gemm - nodes.data();
  do place = (place + 1) % nodes.size();
  while (!nodes[place].is("PackedGemm"));
  return nodes[place];
}

std::unique_ptr<Kernel> make_transformer_kernel(const Graph& graph, const Node& node, Isa isa) {
  const cpu::Routines& routines = cpu::routines_for(isa);
  const Attributes& attributes = node.attributes;
  if (node.is("PackedGemm")) {
    return cpu::make_gemm(routines, static_cast<cpu::Activation>(attributes.integer("activation")),
                          weights_of(graph, node), weights_of(graph, next_gemm(graph, node)));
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

// Each gives null for a node that is not its own, or that it cannot do.
// clang-format off
constexpr std::array kKernelMakers = {
    make_image_kernel,
    make_elementwise_kernel,
    make_math_kernel,
    make_movement_kernel,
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
