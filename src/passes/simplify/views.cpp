// Reshape and its kin, which only relabel elements.
#include <algorithm>

#include "passes/simplify/rules.h"

namespace burnish::simplifying {
namespace {

bool positive(const Dim& size) { return size.never_negative() && size.offset() > 0; }

bool allows_zero(const Node& reshape) { return reshape.attributes.integer("allowzero") != 0; }

bool same_axis(const TensorType& data, size_t axis, const Dim& size) {
  return data.shape && axis < data.shape->size() && (*data.shape)[axis] == size;
}

/// A constant target that gives `data` the shape `wanted`, whatever the sizes. A -1 cannot be worked out beside an
/// empty axis, so it is used only where there is none.
std::optional<Integers> target_for(const TensorType& data, const Shape& wanted) {
  Integers target;
  bool may_be_empty = false;
  for (const Dim& size : wanted) {
    const bool number = size.value() && positive(size);
    const bool copied = !number && same_axis(data, target.size(), size);
    may_be_empty = may_be_empty || (copied && !positive(size));
    target.push_back(number ? *size.value() : copied ? 0 : -1);
  }
  if (std::ranges::count(target, -1) > (may_be_empty ? 0 : 1)) return std::nullopt;
  return target;
}

/// A Reshape of `data` that is proved to have the shape of `like`, or kNone.
ValueId reshape_like(Simplifier& s, ValueId data, ValueId like) {
  const auto& wanted = s.graph().type(like).shape;
  const auto target = wanted ? target_for(s.graph().type(data), *wanted) : std::nullopt;
  if (!target) return ValueId::kNone;
  const ValueId result = s.make("Reshape", {data, s.integers(*target)});
  return s.same_shape(result, like) ? result : ValueId::kNone;
}

/// What the node's operand is a view of, or kNone.
ValueId viewed_by(const Simplifier& s, const Node& node) {
  const Node* inner = s.maker(node.input(0));
  const bool view = inner != nullptr &&
                    (inner->is("Reshape") || inner->is("Squeeze") || inner->is("Unsqueeze") || inner->is("Flatten"));
  return view ? inner->input(0) : ValueId::kNone;
}

ValueId same_view(Simplifier& s, const Node& node) {
  for (const ValueId data : {node.input(0), viewed_by(s, node)}) {
    if (s.same_shape(data, node.output())) return data;
  }
  return ValueId::kNone;
}

ValueId merge_views(Simplifier& s, const Node& node) {
  const ValueId data = viewed_by(s, node);
  return data == ValueId::kNone ? data : reshape_like(s, data, node.output());
}

// Only a zero in a target refers to the operand's shape.
ValueId reshape_past_view(Simplifier& s, const Node& node) {
  const ValueId data = viewed_by(s, node);
  if (data == ValueId::kNone) return data;
  if (!allows_zero(node)) {
    const auto& target = s.graph().type(node.input(1)).contents;
    const TensorType& between = s.graph().type(node.input(0));
    if (!target) return ValueId::kNone;
    for (size_t axis = 0; axis < target->size(); ++axis) {
      if ((*target)[axis] == -1 || positive((*target)[axis])) continue;
      const bool has_axis = between.shape && axis < between.shape->size();
      if (!has_axis || !same_axis(s.graph().type(data), axis, (*between.shape)[axis])) return ValueId::kNone;
    }
  }
  return s.make("Reshape", {data, node.input(1)}, node.attributes);
}

ValueId constant_target(Simplifier& s, const Node& node) {
  const TensorType given = s.type(node.input(1));
  if (s.graph().constant(node.input(1)) || !given.contents) return ValueId::kNone;
  if (const ValueId result = reshape_like(s, node.input(0), node.output()); result != ValueId::kNone) return result;
  // A -1 that the target has already may stay.
  Integers target;
  for (const Dim& size : *given.contents) {
    if (size == 0 && allows_zero(node)) return ValueId::kNone;
    if (!size.value() && !same_axis(s.graph().type(node.input(0)), target.size(), size)) return ValueId::kNone;
    target.push_back(size.value().value_or(0));
  }
  return s.make("Reshape", {node.input(0), s.integers(target)});
}

/// Ascending and not negative. `rank` is that of the side that has those axes.
Integers axes_of(const Simplifier& s, const Node& node, int64_t rank) {
  Integers axes = s.graph().type(node.input(1)).numbers();
  for (int64_t& axis : axes) axis = normalize_axis(axis, rank);
  std::ranges::sort(axes);
  return axes;
}

/// `wide` are axes of a shape, and `narrow` are axes of what is left without them. Gives both as axes of the shape.
Integers joined_axes(const Integers& wide, Integers narrow) {
  for (int64_t& axis : narrow) {
    for (const int64_t skipped : wide) axis += skipped <= axis ? 1 : 0;
  }
  narrow.insert(narrow.end(), wide.begin(), wide.end());
  std::ranges::sort(narrow);
  return narrow;
}

ValueId merge_unsqueezes(Simplifier& s, const Node& node) {
  const Node* inner = s.maker(node.input(0), "Unsqueeze");
  if (inner == nullptr) return ValueId::kNone;
  const Integers axes = joined_axes(axes_of(s, node, s.graph().type(node.output()).rank()),
                                    axes_of(s, *inner, s.graph().type(inner->output()).rank()));
  return s.make("Unsqueeze", {inner->input(0), s.integers(axes)});
}

ValueId merge_squeezes(Simplifier& s, const Node& node) {
  const Node* inner = s.maker(node.input(0), "Squeeze");
  if (inner == nullptr || !s.graph().type(node.output()).shape) return ValueId::kNone;
  const Integers first = axes_of(s, *inner, s.graph().type(inner->input(0)).rank());
  const Integers second = axes_of(s, node, s.graph().type(node.input(0)).rank());
  if (first.empty() || second.empty()) return ValueId::kNone;
  return s.make("Squeeze", {inner->input(0), s.integers(joined_axes(first, second))});
}

ValueId transpose_of_unit_axes(Simplifier& s, const Node& node) {
  const TensorType& data = s.graph().type(node.input(0));
  Integers moved = node.attributes.integers("perm");
  if (!data.shape || moved.size() != data.shape->size()) return ValueId::kNone;
  std::erase_if(moved, [&](int64_t axis) { return data.dim(axis) == 1; });
  if (!std::ranges::is_sorted(moved)) return ValueId::kNone;
  return s.same_shape(node.input(0), node.output()) ? node.input(0) : reshape_like(s, node.input(0), node.output());
}

ValueId gather_of_unit_axis(Simplifier& s, const Node& node) {
  if (s.numbers(node.input(1)) != Integers{0} || s.graph().type(node.input(1)).rank() != 0) return ValueId::kNone;
  const TensorType& data = s.graph().type(node.input(0));
  if (!data.shape) return ValueId::kNone;
  const int64_t axis = normalize_axis(node.attributes.integer("axis"), data.rank());
  // Reading a size stays a Gather.
  if (data.dim(axis) != 1 || s.maker(node.input(0), "Shape") != nullptr) return ValueId::kNone;
  return s.make("Squeeze", {node.input(0), s.integers({axis})});
}

}  // namespace

std::vector<Rule> view_rules() {
  return {
      {"Reshape", same_view},
      {"Reshape", reshape_past_view},
      {"Reshape", merge_views},
      {"Reshape", constant_target},
      {"Unsqueeze", same_view},
      {"Unsqueeze", merge_unsqueezes},
      {"Unsqueeze", merge_views},
      {"Squeeze", same_view},
      {"Squeeze", merge_squeezes},
      {"Squeeze", merge_views},
      {"Flatten", same_view},
      {"Flatten", merge_views},
      {"Transpose", transpose_of_unit_axes},
      {"Gather", gather_of_unit_axis},
  };
}

}  // namespace burnish::simplifying
