#include "passes/nudge.h"

#include <cmath>

#include "base/hash.h"
#include "ir/ops/ort_quantized.h"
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

// A mask is multiplied by a huge fill, which would pass for noise.
bool is_mask(const Value& input) { return input.name.contains("mask"); }

bool is_look_up(const Rewriter& b, const Node* node) {
  if (node == nullptr || (!node->is("Gather") && !node->is(ops::kGatherBlockQuantized))) return false;
  const Node* conversion = b.usage().producer(node->input(0), "DequantizeLinear");
  return b.source().constant((conversion != nullptr ? conversion : node)->input(0)) != nullptr;
}

// Where floating point starts: at a table's rows, at those of a quantized table, or at the bytes of an image.
bool nudge_first(Rewriter& rewriter, const Node& node, bool mirrored) {
  const Graph& graph = rewriter.source();
  const Node* before = rewriter.usage().producer(node.input(0));
  const bool converts = node.is("DequantizeLinear") || node.is("Cast");
  const bool of_image = converts && before == nullptr && !graph.constant(node.input(0)) &&
                        graph.type(node.input(0)).dtype == DType::kUint8 && !is_mask(graph[node.input(0)]);
  // Rows that are at once quantized again lie on its grid, so an ulp counts only after that.
  if (before != nullptr && before->is("QuantizeLinear")) before = rewriter.usage().producer(before->input(0));
  if (!is_look_up(rewriter, &node) && !(converts && is_look_up(rewriter, before)) && !of_image) return false;
  const ValueId result = rewriter.op(node.op, rewriter.mapped(node.inputs), node.attributes);
  rewriter.replace(node.output(), nudge(rewriter, result, mirrored));
  return true;
}

}  // namespace

Graph nudge_first_activations(const Graph& graph, bool mirrored) {
  Rewriter rewriter(graph);
  for (const ValueId input : graph.body.inputs) {
    if (!is_mask(graph[input])) rewriter.replace(input, nudge(rewriter, rewriter.mapped(input), mirrored));
  }
  return rewriter.sweep([&](Rewriter& self, const Node& node) { return nudge_first(self, node, mirrored); });
}

}  // namespace burnish
