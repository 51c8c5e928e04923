#pragma once

#include <string_view>

#include "base/minifloat.h"
#include "base/tensor.h"
#include "ir/attributes.h"

namespace burnish::ops {

/// The element type whose ONNX number an attribute holds. Zero stands for `otherwise`, if that is given.
DType dtype_attribute(const Attributes& attributes, std::string_view name, DType otherwise = DType::kUndefined);

/// At most kRun elements of any real type, packed ones included.
void load_reals(const TensorView& tensor, int64_t first, int64_t count, double* values);
/// Likewise. For a packed type, `first` is a multiple of four, and integers wrap.
void store_reals(const TensorView& tensor, int64_t first, int64_t count, const double* values,
                 Narrowing narrowing = {});

}  // namespace burnish::ops
