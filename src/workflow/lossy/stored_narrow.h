#pragma once

#include <memory>

#include "workflow/lossy/method.h"

namespace burnish {

/// An ONNX file that stores its weights in bf16 and computes in fp32, for a runtime with no bf16 kernels.
std::unique_ptr<Method> onnx_bf16_weights_method(const Workpiece& work);

}  // namespace burnish
