#pragma once

#include "ir/ops/support.h"

namespace burnish::ops {

/// Fails for another rank, and where numbers show another size.
inline void expect_shape(const TensorType& type, const Shape& shape) {
  const auto may_equal = [](const Dim& a, const Dim& b) { return !a.value() || !b.value() || a == b; };
  if (!std::ranges::equal(type.dims(), shape, may_equal)) fail("expected an input of shape {}, got {}", shape, type);
}

/// The value of an input that holds one integer. It may be unknown.
inline Dim single_integer(const TypeQuery& query, size_t input) {
  const TensorType& type = query.inputs[input];
  if (type.shape) expect_same_size(element_count(type.dims()), 1, "the number of elements in a setting");
  if (const TensorView* tensor = query.tensor(input)) return tensor->integer_at(0);
  return type.contents ? type.contents->front() : Dim::unknown();
}

/// The `index`th run of as many elements as `values` has, or zeros for an absent tensor.
inline void load_row(const TensorView& tensor, int64_t index, std::span<double> values) {
  if (tensor.present()) {
    Line<double>{tensor, index * std::ssize(values), 1}.load(0, std::ssize(values), values.data());
  } else {
    std::ranges::fill(values, 0);
  }
}

/// Does nothing for an output that the node does not list.
inline void store_row(const Invocation& call, size_t output, int64_t index, std::span<const double> values) {
  if (output >= call.outputs.size()) return;
  const TensorView& tensor = call.outputs[output];
  const int64_t count = std::ssize(values);
  convert(DType::kFloat64, values.data(), 1, tensor.dtype, Line<double>{tensor, 0, count}.address(index), count);
}

}  // namespace burnish::ops
