#include "ir/ops/support.h"

namespace burnish::ops {

void expect_floating(const TensorType& type) {
  if (!is_floating(type.dtype)) fail("expected floating-point elements, got {}", type);
}

void expect_rank(const TensorType& type, int64_t rank) {
  if (type.rank() != rank) fail("expected an input of rank {}, got {}", rank, type);
}

void expect_same_dtype(const TensorType& a, const TensorType& b) {
  if (a.dtype != b.dtype) fail("expected inputs of one element type, got {} and {}", a, b);
}

void expect_same_size(const Dim& a, const Dim& b, std::string_view what) {
  if (a.value() && b.value() && a != b) fail("the inputs disagree on {}: {} and {}", what, a, b);
}

Types same_as_floating_input(const TypeQuery& query) {
  expect_floating(query.inputs[0]);
  return {query.inputs[0]};
}

Extents strides_of(const Extents& shape) {
  Extents strides = shape;
  for (int axis = 0; axis < shape.rank(); ++axis) strides[axis] = shape.count(axis + 1, shape.rank());
  return strides;
}

Extents broadcast_strides(const Extents& shape, const Extents& target) {
  const Extents own = strides_of(shape);
  Extents strides;
  for (int axis = shape.rank() - target.rank(); axis < shape.rank(); ++axis) {
    const bool repeats = axis < 0 || shape[axis] == 1;
    if (!repeats && shape[axis] != target[strides.rank()]) fail("the shape {} does not broadcast to {}", shape, target);
    strides.push_back(repeats ? 0 : own[axis]);
  }
  return strides;
}

int64_t offset_at(int64_t index, const Extents& shape, int rank, const Extents& strides) {
  int64_t offset = 0;
  for (int axis = rank - 1; axis >= 0; --axis) {
    offset += index % shape[axis] * strides[axis];
    index /= shape[axis];
  }
  return offset;
}

void for_each_line(const Extents& shape, int64_t axis, FunctionRef<void(int64_t, int64_t)> visit) {
  const int64_t inner = shape.count(axis + 1, shape.rank());
  for (int64_t line = 0; line < shape.count(0, axis) * inner; ++line) {
    visit(line / inner * shape[axis] * inner + line % inner, inner);
  }
}

}  // namespace burnish::ops
