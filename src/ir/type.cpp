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
  const auto is_number = [](const Dim& element) { return element.value().has_value(); };
  if (!contents || !std::ranges::all_of(*contents, is_number)) {
    fail("expected a constant list of integers, got {}", *this);
  }
  std::vector<int64_t> result;
  for (const Dim& element : *contents) result.push_back(*element.value());
  return result;
}

bool has_followed_contents(DType dtype, const Extents& shape) {
  const bool followed = dtype == DType::kInt64 || dtype == DType::kInt32 || dtype == DType::kBool;
  return followed && shape.rank() <= 1 && shape.count() <= kMaxContents;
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
  if (shape.size() > kMaxRank) return std::nullopt;
  Extents extents;
  for (const Dim& dim : shape) {
    if (!dim.value()) return std::nullopt;
    extents.push_back(*dim.value());
  }
  return extents;
}

Shape public_shape(Shape shape) {
  for (Dim& dim : shape) {
    if (dim.anonymous()) dim = Dim::unknown();
  }
  return shape;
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
    if (size.value() && other.value() && size != other && size != 1 && other != 1) {
      fail("the shapes {} and {} do not broadcast", a, b);
    }
    size = broadcast_size(size, other);
  }
  return result;
}

std::string to_string(const Shape& shape) { return text("[{}]", join(shape)); }

std::string to_string(const TensorType& type) {
  return to_string(type.dtype) + (type.shape ? to_string(*type.shape) : "[...]");
}

}  // namespace burnish
