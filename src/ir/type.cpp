#include "ir/type.h"

#include "base/error.h"

namespace burnish {

const Shape& TensorType::dims() const {
  if (!shape) fail("the rank of a value is not known");
  return *shape;
}

const Dim& TensorType::dim(int64_t axis) const { return dims()[normalize_axis(axis, rank())]; }

int64_t TensorType::fixed(int64_t axis) const {
  const auto size = dim(axis).value();
  if (!size) fail("axis {} of {} must have a fixed size", axis, *this);
  return *size;
}

std::vector<int64_t> TensorType::numbers() const {
  const auto fixed_contents = contents ? extents_of(*contents) : std::nullopt;
  if (!fixed_contents) fail("expected a constant list of integers, got {}", *this);
  return {fixed_contents->begin(), fixed_contents->end()};
}

bool has_followed_contents(DType dtype, const Extents& shape) {
  return (dtype == DType::kInt64 || dtype == DType::kInt32) && shape.rank() <= 1 && shape.count() <= kMaxRank;
}

TensorType type_of(const TensorView& tensor) {
  if (!tensor.present()) return {};
  TensorType type{tensor.dtype, shape_of(tensor.shape)};
  if (has_followed_contents(tensor.dtype, tensor.shape)) {
    type.contents.emplace();
    for (int64_t i = 0; i < tensor.count(); ++i) type.contents->emplace_back(tensor.integer_at(i));
  }
  return type;
}

Shape shape_of(const Extents& extents) { return {extents.begin(), extents.end()}; }

std::optional<Extents> extents_of(const Shape& shape) {
  Extents extents;
  for (const Dim& dim : shape) {
    if (!dim.value()) return std::nullopt;
    extents.push_back(*dim.value());
  }
  return extents;
}

Dim element_count(std::span<const Dim> shape) {
  Dim count = 1;
  for (const Dim& dim : shape) count = count * dim;
  return count;
}

int64_t normalize_axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) fail("axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Shape broadcast(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast(b, a);
  Shape result = a;
  for (size_t axis = 0; axis < b.size(); ++axis) {
    Dim& size = result[a.size() - b.size() + axis];
    const Dim& other = b[axis];
    if (size == other || other == 1) continue;
    if (size != 1 && size.value() && other.value()) fail("the shapes {} and {} do not broadcast", a, b);
    if (size == 1 || other.value()) {
      size = other;
    } else if (!size.value()) {
      size = Dim::unknown();  // Either of two symbols may be the one that is 1.
    }
  }
  return result;
}

std::string to_string(const Shape& shape) { return text("[{}]", join(shape)); }

std::string to_string(const TensorType& type) {
  return to_string(type.dtype) + (type.shape ? to_string(*type.shape) : "[...]");
}

}  // namespace burnish
