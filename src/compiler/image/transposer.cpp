#include "compiler/image/transposer.h"

#include <algorithm>
#include <numeric>

namespace burnish {
namespace {

Integers all_axes(int64_t rank) {
  Integers axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

bool moves_only_unit_axes(const Shape& shape, Integers order) {
  std::erase_if(order, [&](int64_t axis) { return shape[axis] == 1; });
  return std::ranges::is_sorted(order);
}

ConstantPtr transposed_constant(const ConstantPtr& constant, const Integers& order) {
  Extents shape;
  for (const int64_t axis : order) shape.push_back(constant->shape()[axis]);
  if (moves_only_unit_axes(shape_of(constant->shape()), order)) return Constant::reshaped(constant, shape);
  return Constant::computed(constant->dtype(), shape, {constant}, [order](auto sources, const TensorView& result) {
    const TensorView source = sources[0];
    find_operator("Transpose")->reference({{{"perm", order}}, {&source, 1}, {&result, 1}});
  });
}

}  // namespace

Integers to_channels_last(int64_t rank) {
  Integers order = all_axes(rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Integers to_channels_first(int64_t rank) {
  Integers order = all_axes(rank);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

ValueId Transposer::transposed(ValueId value, Integers order, bool requested) {
  if (const Transposition* earlier = find(value)) {
    for (int64_t& axis : order) axis = earlier->order[axis];
    value = earlier->original;
  }
  if (std::ranges::is_sorted(order)) return value;
  if (const ConstantPtr constant = b_.graph().constant(value)) return b_.constant(transposed_constant(constant, order));
  const ValueId result = add(value, order);
  made_.try_emplace(result, Transposition{value, std::move(order), requested});
  return result;
}

const Transposer::Transposition* Transposer::find(ValueId value) const {
  const auto found = made_.find(value);
  return found == made_.end() ? nullptr : &found->second;
}

ValueId Transposer::add(ValueId value, const Integers& order) {
  const std::optional<Shape> shape = b_.type(value).shape;
  if (!shape || !moves_only_unit_axes(*shape, order)) return b_.op("Transpose", {value}, {{"perm", order}});
  // Two views, which unlike a Reshape need no arithmetic on symbolic sizes.
  Integers before;
  Integers after;
  for (int64_t axis = 0; axis < std::ssize(order); ++axis) {
    if ((*shape)[axis] == 1) before.push_back(axis);
    if ((*shape)[order[axis]] == 1) after.push_back(axis);
  }
  return b_.unsqueeze(b_.op("Squeeze", {value, b_.integers(before)}), after);
}

}  // namespace burnish
