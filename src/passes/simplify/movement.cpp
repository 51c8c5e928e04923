// Chains of nodes that copy elements.
#include <algorithm>
#include <limits>
#include <numeric>

#include "passes/simplify/rules.h"

namespace burnish::simplifying {
namespace {

/// Empty unless the node's `perm` is a valid order.
Integers order_of(const Simplifier& s, const Node& transpose) {
  Integers order = transpose.attributes.integers("perm");
  const auto& shape = s.graph().type(transpose.input(0)).shape;
  Integers axes(shape ? shape->size() : order.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (order.empty()) return {axes.rbegin(), axes.rend()};
  return std::ranges::is_permutation(order, axes) ? order : Integers{};
}

ValueId merge_transposes(Simplifier& s, const Node& node) {
  Integers order = order_of(s, node);
  if (order.empty()) return ValueId::kNone;
  if (std::ranges::is_sorted(order)) return node.input(0);
  const Node* inner = s.maker(node.input(0), "Transpose");
  const Integers first = inner != nullptr ? order_of(s, *inner) : Integers{};
  if (first.size() != order.size()) return ValueId::kNone;
  for (int64_t& axis : order) axis = first[axis];
  return s.make("Transpose", {inner->input(0)}, {{"perm", order}});
}

struct Cut {
  int64_t start, end, step;
};

/// By axis. Absent unless everything is constant.
std::optional<std::map<int64_t, Cut>> cuts_of(const Simplifier& s, const Node& slice) {
  const auto starts = s.numbers(slice.input(1));
  const auto ends = s.numbers(slice.input(2));
  if (!starts || !ends) return std::nullopt;
  Integers leading(starts->size());
  std::iota(leading.begin(), leading.end(), 0);
  const auto axes = slice.input(3) == ValueId::kNone ? leading : s.numbers(slice.input(3));
  const auto steps = slice.input(4) == ValueId::kNone ? Integers(starts->size(), 1) : s.numbers(slice.input(4));
  if (!axes || !steps || ends->size() != starts->size()) return std::nullopt;
  if (axes->size() != starts->size() || steps->size() != starts->size()) return std::nullopt;
  std::map<int64_t, Cut> cuts;
  for (size_t i = 0; i < starts->size(); ++i) {
    const int64_t axis = normalize_axis((*axes)[i], s.graph().type(slice.input(0)).rank());
    if (!cuts.emplace(axis, Cut{(*starts)[i], (*ends)[i], (*steps)[i]}).second) return std::nullopt;
  }
  return cuts;
}

/// Two cuts of one axis as one, if both count from its start.
std::optional<Cut> composed(const Cut& first, const Cut& second) {
  if (first.step != 1 || second.step < 1 || std::min({first.start, first.end, second.start, second.end}) < 0) {
    return std::nullopt;
  }
  const auto shifted = [&](int64_t position) {
    return first.start + std::min(position, std::numeric_limits<int64_t>::max() - first.start);
  };
  return Cut{shifted(second.start), std::min(first.end, shifted(second.end)), second.step};
}

ValueId merge_slices(Simplifier& s, const Node& node) {
  const Node* inner = s.maker(node.input(0), "Slice");
  auto cuts = inner != nullptr ? cuts_of(s, *inner) : std::nullopt;
  const auto later = cuts ? cuts_of(s, node) : std::nullopt;
  if (!later) return ValueId::kNone;
  for (const auto& [axis, cut] : *later) {
    const auto both = cuts->contains(axis) ? composed(cuts->at(axis), cut) : cut;
    if (!both) return ValueId::kNone;
    cuts->insert_or_assign(axis, *both);
  }
  Integers starts, ends, axes, steps;
  for (const auto& [axis, cut] : *cuts) {
    starts.push_back(cut.start);
    ends.push_back(cut.end);
    axes.push_back(axis);
    steps.push_back(cut.step);
  }
  Values inputs = {inner->input(0), s.integers(starts), s.integers(ends), s.integers(axes)};
  // Early opsets have no steps.
  if (std::ranges::count(steps, 1) != std::ssize(steps)) inputs.push_back(s.integers(steps));
  return s.make("Slice", inputs);
}

ValueId gather_from_part(Simplifier& s, const Node& node) {
  const Node* concat = s.maker(node.input(0), "Concat");
  auto indices = concat != nullptr ? s.numbers(node.input(1)) : std::nullopt;
  if (!indices || indices->empty()) return ValueId::kNone;
  const TensorType whole = s.type(node.input(0));
  const int64_t axis = normalize_axis(node.attributes.integer("axis"), whole.rank());
  if (axis != normalize_axis(concat->attributes.integer("axis"), whole.rank())) return ValueId::kNone;
  for (int64_t& index : *indices) index += index < 0 ? whole.fixed(axis) : 0;
  for (const ValueId part : concat->inputs) {
    const auto size = s.graph().type(part).dim(axis).value();
    if (!size || std::ranges::min(*indices) < 0) break;
    if (std::ranges::max(*indices) < *size) {
      const Extents shape = *extents_of(s.graph().type(node.input(1)).dims());
      return s.make("Gather", {part, s.constant(Constant::of(Tensor::of(shape, *indices)))}, node.attributes);
    }
    for (int64_t& index : *indices) index -= *size;
  }
  return ValueId::kNone;
}

ValueId drop_empty_parts(Simplifier& s, const Node& node) {
  if (!s.graph().type(node.output()).shape) return ValueId::kNone;
  Values parts = node.inputs;
  std::erase_if(parts, [&](ValueId part) {
    const TensorType& type = s.graph().type(part);
    return type.shape && type.dim(node.attributes.integer("axis")) == 0;
  });
  if (parts.empty() || parts.size() == node.inputs.size()) return ValueId::kNone;
  return s.make("Concat", parts, node.attributes);
}

}  // namespace

std::vector<Rule> movement_rules() {
  return {{"Transpose", merge_transposes},
          {"Slice", merge_slices},
          {"Gather", gather_from_part},
          {"Concat", drop_empty_parts}};
}

}  // namespace burnish::simplifying
