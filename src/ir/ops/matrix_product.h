#pragma once

#include <optional>

#include "ir/type.h"

namespace burnish::ops {

/// The shape that NumPy's matmul gives. Absent unless both operands have one.
std::optional<Shape> product_shape(const TensorType& a, const TensorType& b);

/// NumPy's matmul of two float64 or two int64 tensors, converted to the type of `output`, which has elements.
void multiply(const TensorView& a, const TensorView& b, const TensorView& output);

}  // namespace burnish::ops
