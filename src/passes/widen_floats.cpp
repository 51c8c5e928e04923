#include "passes/widen_floats.h"

#include <algorithm>
#include <array>

#include "passes/wide_forms.h"

namespace burnish {
namespace {

constexpr auto kProducts =
    std::to_array<std::string_view>({"Attention", "Conv", "ConvTranspose", "Einsum", "Gemm", "Linear", "MatMul"});

/// A node's narrow results are made by Casts of its wide ones, which die where every reader takes the wide one.
class Widener {
 public:
  bool widen(Rewriter& b, const Node& node) {
    if (!should_widen(b.source(), node)) return false;
    const Values inputs = wide_.of(b, node.inputs);
    const Values results = b.node(*node.definition, inputs, node.attributes, {}, node.outputs.size());
    for (size_t position = 0; position < results.size(); ++position) {
      const ValueId output = node.outputs[position];
      const ValueId rounded = b.cast(results[position], b.source().type(output).dtype);
      if (rounded != results[position]) wide_.set(output, results[position]);
      b.replace(output, rounded);
    }
    return true;
  }

 private:
  bool should_widen(const Graph& graph, const Node& node) const {
    // These depend on the very bits of their operands.
    if (node.definition == nullptr || !node.blocks.empty() || node.is("BitCast") || node.is("QuantizeLinear") ||
        node.is("CastLike") || node.is("QuantizedLinear") || node.is("GatherQuantized")) {
      return false;
    }
    // These compute nothing, so a table or a cache need not be converted for them.
    if (node.definition->kind == Operator::Kind::kView || node.is("Gather") || node.is("Shape") || node.is("Cast")) {
      return wide_.has(node.inputs[0]);
    }
    return std::ranges::any_of(node.inputs, [&](ValueId input) { return is_half(graph.type(input).dtype); });
  }

  WideForms wide_;
};

}  // namespace

Graph widen_floats(const Graph& graph) {
  bool multiplies = false;
  for_each_node(graph.body, [&](const Node& node) {
    multiplies = multiplies || (is_half(graph.type(node.input(0)).dtype) && std::ranges::count(kProducts, node.op) > 0);
  });
  if (!multiplies) return graph;
  Widener widener;
  return rewrite(graph, [&](Rewriter& b, const Node& node) { return widener.widen(b, node); });
}

}  // namespace burnish
