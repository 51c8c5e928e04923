#include "passes/raise/cuts.h"

#include <algorithm>

namespace burnish::raising {
namespace {

std::optional<Cut> cut_by_split(const Graph& graph, const Node& split, ValueId value) {
  const int64_t axis = normalize_axis(split.attributes.integer("axis"), graph.type(value).rank());
  int64_t first = 0;
  for (const ValueId part : split.outputs) {
    const auto count = graph.type(part).shape ? graph.type(part).dim(axis).value() : std::nullopt;
    if (!count) break;
    if (part == value) return Cut{split.inputs[0], axis, first, 1, *count};
    first += *count;
  }
  return std::nullopt;
}

std::optional<Cut> cut_by_slice(const Graph& graph, const Node& slice) {
  const auto setting = [&](size_t input, int64_t otherwise) -> std::optional<int64_t> {
    if (slice.input(input) == ValueId::kNone) return otherwise;
    const auto& contents = graph.type(slice.inputs[input]).contents;
    return contents && contents->size() == 1 ? contents->front().value() : std::nullopt;
  };
  const auto start = setting(1, 0);
  const auto axis = setting(3, 0);
  const auto step = setting(4, 1);
  if (!start || !axis || !step || *step < 1) return std::nullopt;
  const TensorType& whole = graph.type(slice.inputs[0]);
  const auto size = whole.dim(*axis).value();
  const auto count = graph.type(slice.output()).dim(*axis).value();
  if (!size || !count) return std::nullopt;
  const int64_t first = std::clamp<int64_t>(*start < 0 ? *start + *size : *start, 0, *size);
  return Cut{slice.inputs[0], normalize_axis(*axis, whole.rank()), first, *step, *count};
}

}  // namespace

std::optional<Cut> cut_of(const Rewriter& b, ValueId value) {
  const Graph& graph = b.source();
  const Node* node = b.usage().producer(value);
  if (node == nullptr || !graph.type(value).shape || !graph.type(node->input(0)).shape) return std::nullopt;
  const auto cut = node->is("Split")   ? cut_by_split(graph, *node, value)
                   : node->is("Slice") ? cut_by_slice(graph, *node)
                                       : std::nullopt;
  return cut && cut->count > 0 && graph.type(cut->source).dim(cut->axis).value() ? cut : std::nullopt;
}

Integers permutation_of(const Graph& graph, const Node& transpose) {
  Integers order = transpose.attributes.integers("perm");
  const int64_t rank = graph.type(transpose.output()).rank();
  for (int64_t& axis : order) axis = normalize_axis(axis, rank);
  if (!order.empty()) return order;
  for (int64_t axis = rank - 1; axis >= 0; --axis) order.push_back(axis);
  return order;
}

}  // namespace burnish::raising
