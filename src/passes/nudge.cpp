#include "passes/nudge.h"

#include <algorithm>
#include <cmath>

#include "base/hash.h"
#include "ir/ops/ort_quantized.h"
#include "ir/rewriter.h"

namespace burnish {
namespace {

struct Nudge {
  /// The number just under 1.
  float factor;
  bool mirrored;
};

// In the coarsest type that the graph computes in, as against only storing weights in it.
float just_under_one(const Graph& graph) {
  float factor = std::nextafter(1.0F, 0.0F);
  for_each_node(graph.body, [&](const Node& node) {
    if (node.outputs.empty() || node.is("Cast") || node.is("Gather")) return;
    if (std::ranges::all_of(node.inputs,
                            [&](ValueId input) { return input == ValueId::kNone || graph.constant(input); }))
      return;
    const DType dtype = graph.type(node.output()).dtype;
    if (dtype == DType::kFloat16) factor = std::min(factor, 1 - 0x1p-11F);
    if (dtype == DType::kBFloat16) factor = std::min(factor, 1 - 0x1p-8F);
  });
  return factor;
}

// Channels move up or down at random, since a normalization would undo a common factor.
ValueId nudge(Builder& b, ValueId x, const Nudge& by) {
  const TensorType type = b.type(x);
  if (type.dtype != DType::kFloat32 && type.dtype != DType::kFloat16 && type.dtype != DType::kBFloat16) return x;
  const auto width = type.shape && type.rank() > 0 ? type.dim(-1).value() : std::nullopt;
  const Extents shape = width ? Extents{*width} : Extents{};
  std::vector<float> down(shape.count(), 1);
  std::vector<float> up = down;
  for (size_t channel = 0; channel < down.size(); ++channel) {
    ((hash_text("nudge", channel) % 2 == 0) == by.mirrored ? down : up)[channel] = by.factor;
  }
  const auto factors = [&](const std::vector<float>& each) {
    return b.constant(Constant::of(Tensor::cast_of(Tensor::of(shape, each), type.dtype)));
  };
  return b.op("Div", {b.op("Mul", {x, factors(down)}), factors(up)});
}

// A mask is multiplied by a huge fill, which would pass for noise.
bool is_mask(const Value& input) { return input.name.contains("mask"); }

bool is_look_up(const Rewriter& b, const Node* node) {
  if (node == nullptr || (!node->is("Gather") && !node->is("GatherQuantized") && !node->is(ops::kGatherBlockQuantized)))
    return false;
  const Node* conversion = b.usage().producer(node->input(0), "DequantizeLinear");
  return b.source().constant((conversion != nullptr ? conversion : node)->input(0)) != nullptr;
}

// Where floating point starts: at a table's rows, at those of a quantized table, or at the bytes of an image.
bool nudge_first(Rewriter& rewriter, const Node& node, const Nudge& by) {
  const Graph& graph = rewriter.source();
  const Node* before = rewriter.usage().producer(node.input(0));
  const bool converts = node.is("DequantizeLinear") || node.is("Cast");
  const bool of_image = converts && before == nullptr && !graph.constant(node.input(0)) &&
                        graph.type(node.input(0)).dtype == DType::kUint8 && !is_mask(graph[node.input(0)]);
  // Rows that are at once quantized again lie on its grid, so an ulp counts only after that.
  if (before != nullptr && before->is("QuantizeLinear")) before = rewriter.usage().producer(before->input(0));
  if (!is_look_up(rewriter, &node) && !(converts && is_look_up(rewriter, before)) && !of_image) return false;
  const ValueId result = rewriter.op(node.op, rewriter.mapped(node.inputs), node.attributes);
  rewriter.replace(node.output(), nudge(rewriter, result, by));
  return true;
}

}  // namespace

Graph nudge_first_activations(const Graph& graph, bool mirrored) {
  const Nudge by{just_under_one(graph), mirrored};
  Rewriter rewriter(graph);
  for (const ValueId input : graph.body.inputs) {
    if (!is_mask(graph[input])) rewriter.replace(input, nudge(rewriter, rewriter.mapped(input), by));
  }
  return rewriter.sweep([&](Rewriter& self, const Node& node) { return nudge_first(self, node, by); });
}

}  // namespace burnish
