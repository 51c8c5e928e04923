#pragma once

#include <memory>

#include "passes/precision/onnx_int8.h"
#include "workflow/lossy/method.h"

namespace burnish {

/// onnx-int8-qdq, onnx-int8-qoperator or onnx-int8-dynamic.
std::unique_ptr<Method> onnx_int8_method(const Workpiece& work, Int8Form form);

}  // namespace burnish
