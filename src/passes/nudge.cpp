#include "passes/nudge.h"

#include <cmath>

#include "base/hash.h"
#include "ir/rewriter.h"

namespace burnish {
namespace {

// Channels move up or down at random, since a normalization would undo a common factor.
ValueId nudge(Builder& b, ValueId x, bool mirrored) {
  const TensorType type = b.type(x);
  if (type.dtype != DType::kFloat32) return x;
  const auto width = type.shape && type.rank() > 0 ? type.dim(-1).value() : std::nullopt;
  const Extents shape = width ? Extents{*width} : Extents{};
  std::vector<float> down(shape.count(), 1);
  std::vector<float> up = down;
  for (size_t channel = 0; channel < down.size(); ++channel) {
    ((hash_text("nudge", channel) % 2 == 0) == mirrored ? down : up)[channel] = std::nextafter(1.0F, 0.0F);
  }
  const ValueId lowered = b.op("Mul", {x, b.constant(Constant::of(Tensor::of(shape, down)))});
  return b.op("Div", {lowered, b.constant(Constant::of(Tensor::of(shape, up)))});
}

bool nudge_embedding(Rewriter& rewriter, const Node& node, bool mirrored) {
  if (!node.is("Gather") || !rewriter.source().constant(node.input(0))) return false;
  const ValueId rows = rewriter.op("Gather", rewriter.mapped(node.inputs), node.attributes);
  rewriter.replace(node.output(), nudge(rewriter, rows, mirrored));
  return true;
}

}  // namespace

Graph nudge_first_activations(const Graph& graph, bool mirrored) {
  Rewriter rewriter(graph);
  for (const ValueId input : graph.body.inputs)
    rewriter.replace(input, nudge(rewriter, rewriter.mapped(input), mirrored));
  return rewriter.sweep([&](Rewriter& self, const Node& node) { return nudge_embedding(self, node, mirrored); });
}

}  // namespace burnish
