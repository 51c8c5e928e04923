// Exporters part a width into heads by the shape [batch, length, -1, head], and may read the batch and length from any
// input of that name. In a graph from a file those are not proved to be the operand's own, which leaves the number of
// heads unknown. Spelling it out changes only calls in which the sizes differ, and makes an error of those.
#include <algorithm>

#include "passes/raise/rules.h"

namespace burnish::raising {

bool settle_head_count(Raiser& b, const Node& node) {
  if (!node.is("Reshape")) return false;
  const Values inputs = b.mapped(node.inputs);
  const TensorType data = b.type(inputs[0]);
  const auto target = b.type(inputs[1]).contents;
  if (!data.shape || data.rank() != 3 || !target || target->size() != 4 || (*target)[2] != -1) return false;
  const int64_t width = data.dim(2).value().value_or(0);
  const int64_t head = target->back().value().value_or(0);
  if (width < 1 || head < 1 || width % head != 0) return false;
  const auto is_given = [&](const Dim& size) {
    return !size.value() && std::ranges::any_of(b.source().body.inputs, [&](ValueId input) {
      const auto& shape = b.source().type(input).shape;
      return shape && std::ranges::count(*shape, size) > 0;
    });
  };
  const auto is_meant = [&](int64_t axis) {
    const Dim& size = (*target)[axis];
    return size == data.dim(axis) ||
           (is_given(size) &&
            (is_given(data.dim(axis)) || (!data.dim(axis).value() && broadcasts_into(size, data.dim(axis)))));
  };
  const auto moves_heads = [](const Node* reader) { return reader->is("Transpose"); };
  if (!is_meant(0) || !is_meant(1) || std::ranges::none_of(b.usage().readers(node.output()), moves_heads)) return false;
  const ValueId leading = b.op("Slice", {inputs[1], b.integers({0}), b.integers({2})});
  const ValueId shape = b.op("Concat", {leading, b.integers({width / head, head})}, {{"axis", 0}});
  b.replace(node, {b.op("Reshape", {inputs[0], shape}, node.attributes)});
  return true;
}

}  // namespace burnish::raising
