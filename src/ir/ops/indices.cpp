#include "ir/ops/indices.h"

#include <cstring>

namespace burnish::ops {

void expect_indices(const TensorType& type) {
  if (type.dtype != DType::kInt64 && type.dtype != DType::kInt32) fail("expected indices, got {}", type);
}

void expect_element_indices(const TensorType& data, const TensorType& indices, int64_t axis) {
  expect_indices(indices);
  if (!data.shape || !indices.shape) return;
  expect_rank(indices, data.rank());
  axis = normalize_axis(axis, data.rank());
  for (int64_t other = 0; other < data.rank(); ++other) {
    if (other != axis && (indices.dim(other) - data.dim(other)).value().value_or(0) > 0) {
      fail("the indices {} are larger than the data {} on axis {}", indices, data, other);
    }
  }
}

void expect_one_element(const TensorType& type) {
  const auto may_be_one = [](const Dim& size) { return size.value().value_or(1) == 1; };
  if (type.shape && !std::ranges::all_of(*type.shape, may_be_one)) fail("expected one element, got {}", type);
}

std::optional<std::vector<Dim>> elements_of(const TensorType& type) {
  if (type.contents) return type.contents;
  const auto extents = type.shape ? extents_of(*type.shape) : std::nullopt;
  if (!extents || !has_followed_contents(type.dtype, *extents)) return std::nullopt;
  return std::vector(extents->count(), Dim::unknown());
}

std::vector<Dim> list_of(const TypeQuery& query, size_t input) {
  const TensorType& type = query.inputs[input];
  expect_indices(type);
  auto elements = elements_of(type);
  if (!elements) fail("expected a short list of integers, got {}", type);
  return std::move(*elements);
}

Dim integer_of(const TypeQuery& query, size_t input) {
  const TensorType& type = query.inputs[input];
  expect_one_element(type);
  if (type.contents) return type.contents->front();
  return query.tensor(input) != nullptr ? query.tensor(input)->integer_at(0) : Dim::unknown();
}

std::optional<Integers> axes_among(const std::vector<Dim>& axes, int64_t rank) {
  Integers result;
  for (const Dim& given : axes) {
    if (!given.value()) return std::nullopt;
    const int64_t axis = normalize_axis(*given.value(), rank);
    if (std::ranges::count(result, axis) > 0) fail("the axes [{}] repeat", join(axes));
    result.push_back(axis);
  }
  return result;
}

int choice_of(const Attributes& attributes, std::string_view name, std::initializer_list<std::string_view> choices) {
  const auto* found = std::ranges::find(choices, attributes.string(name));
  if (found == choices.end()) fail("the {} '{}' is none of: {}", name, attributes.string(name), join(choices));
  return static_cast<int>(found - choices.begin());
}

Dim checked_size(const Dim& size) {
  if (size.value().value_or(0) < 0) fail("the size {} is negative", size);
  return size;
}

Dim agreed_size(const Dim& a, const Dim& b, std::string_view what) {
  expect_same_size(a, b, what);
  return b.value() || !a.known() ? b : a;
}

int64_t slice_named_by(const TensorView& indices, int64_t tuple, const Extents& shape, int64_t batch_axes) {
  const int64_t length = indices.shape.back();
  int64_t slice = batch_axes == 0 ? 0 : tuple / indices.shape.count(batch_axes, indices.shape.rank() - 1);
  for (int64_t i = 0; i < length; ++i) {
    const int64_t size = shape[batch_axes + i];
    slice = slice * size + checked_index(index_at(indices, tuple * length + i), size);
  }
  return slice;
}

int64_t position_of(const Extents& place, const Extents& shape) {
  int64_t position = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) position = position * shape[axis] + place[axis];
  return position;
}

void for_each_place(const Extents& shape, FunctionRef<void(int64_t, const Extents&)> visit) {
  Extents place;
  while (place.rank() < shape.rank()) place.push_back(0);
  const int64_t count = shape.count();
  for (int64_t position = 0; position < count; ++position) {
    visit(position, place);
    for (int axis = shape.rank() - 1; axis >= 0 && ++place[axis] == shape[axis]; --axis) place[axis] = 0;
  }
}

void copy_elements(const TensorView& input, const TensorView& output, FunctionRef<bool(Extents&)> move,
                   const void* filler) {
  static constexpr int64_t kZero = 0;
  const void* otherwise = filler != nullptr ? filler : &kZero;
  const int64_t size = byte_size(output.dtype, 1);
  for_each_place(output.shape, [&](int64_t position, Extents place) {
    const void* source = move(place) ? input.bytes() + position_of(place, input.shape) * size : otherwise;
    std::memcpy(output.bytes() + position * size, source, size);
  });
}

}  // namespace burnish::ops
