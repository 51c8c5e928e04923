#pragma once

#include <memory>

#include "workflow/lossy/method.h"

namespace burnish {

/// An ONNX file of standard operators that computes in `dtype`, kFloat16 or kBFloat16.
std::unique_ptr<Method> onnx_half_method(const Workpiece& work, DType dtype);

}  // namespace burnish
