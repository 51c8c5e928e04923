#pragma once

// What the operators that take lists of sizes, axes or indices share.
#include <limits>

#include "ir/ops/support.h"

namespace burnish::ops {

/// The default of an `axis` that ONNX lets a node leave out, to mean the flattened input.
constexpr int64_t kNoAxis = std::numeric_limits<int64_t>::max();

/// Fails unless the elements are int32 or int64.
void expect_indices(const TensorType& type);
/// Fails unless `indices` can stand in for `axis` of `data`, while the other axes count as they are.
void expect_element_indices(const TensorType& data, const TensorType& indices, int64_t axis);
/// Fails unless the tensor may have exactly one element.
void expect_one_element(const TensorType& type);

/// The contents, with unknown in place of those that are not followed. Absent where no contents could be held.
std::optional<std::vector<Dim>> elements_of(const TensorType& type);
/// An input that is a list of integers, of which some may be unknown. Fails when its length is not known.
std::vector<Dim> list_of(const TypeQuery& query, size_t input);
/// An input that is one integer, which may be unknown.
Dim integer_of(const TypeQuery& query, size_t input);
/// Counted from the front, in their given order. Absent unless all are numbers. Fails when one repeats.
std::optional<Integers> axes_among(const std::vector<Dim>& axes, int64_t rank);

/// Which of `choices` a text attribute is. Fails for any other.
int choice_of(const Attributes& attributes, std::string_view name, std::initializer_list<std::string_view> choices);

/// `size`, which must not be a negative number.
Dim checked_size(const Dim& size);
/// The size of two axes that must agree: a number, if either is.
Dim agreed_size(const Dim& a, const Dim& b, std::string_view what);
/// Rounded up. `divisor` is positive.
inline Dim ceil_divided(const Dim& size, int64_t divisor) { return (size - 1).floor_divided(divisor) + 1; }

/// An `Operator::element_type`.
inline DType always_int64(const TypeQuery& /*query*/, size_t /*output*/) { return DType::kInt64; }

/// An element of an int32 or int64 tensor.
inline int64_t index_at(const TensorView& indices, int64_t position) {
  return indices.dtype == DType::kInt64 ? static_cast<const int64_t*>(indices.data)[position]
                                        : static_cast<const int32_t*>(indices.data)[position];
}

/// `index` in [0, size), where a negative one counts from the end.
inline int64_t checked_index(int64_t index, int64_t size) {
  if (index < -size || index >= size) fail("the index {} is out of range for an axis of size {}", index, size);
  return index < 0 ? index + size : index;
}

/// The last axis of `indices` holds tuples, which index the axes of `shape` after its batch axes. Gives the row-major
/// number of the slice that one of them names.
int64_t slice_named_by(const TensorView& indices, int64_t tuple, const Extents& shape, int64_t batch_axes);

/// Where `place` lies in a row-major tensor of this shape.
int64_t position_of(const Extents& place, const Extents& shape);
/// Visits every place in `shape`, in row-major order.
void for_each_place(const Extents& shape, FunctionRef<void(int64_t position, const Extents& place)> visit);

/// Fills `output` an element at a time. `move` turns a place in it into the place in `input` to copy, or returns false
/// for `filler`, which is one element, or null for zero.
void copy_elements(const TensorView& input, const TensorView& output, FunctionRef<bool(Extents& place)> move,
                   const void* filler = nullptr);

}  // namespace burnish::ops
