#pragma once

#include <memory>

#include "passes/precision/narrow_linears.h"
#include "workflow/lossy/sensitivities.h"

namespace burnish {

/// Makes QuantizedLinears, for the engine as they are, or for an ONNX file as MatMulNBits with quantized embeddings.
/// With `sensitivities`, it spreads bits.
std::unique_ptr<Method> linear_method(const Workpiece& work, Form form, const LinearFormat& format,
                                      std::shared_ptr<LayerMoments> moments,
                                      std::shared_ptr<Sensitivities> sensitivities = nullptr);

}  // namespace burnish
