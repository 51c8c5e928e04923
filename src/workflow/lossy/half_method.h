#pragma once

#include <memory>

#include "workflow/lossy/method.h"

namespace burnish {

/// An ONNX file that computes in `dtype`, kFloat16 or kBFloat16, with a GPU target's fused operators.
std::unique_ptr<Method> onnx_half_method(const Workpiece& work, DType dtype);

/// The engine's file for a GPU, in float16.
std::unique_ptr<Method> engine_half_method(const Workpiece& work);

}  // namespace burnish
