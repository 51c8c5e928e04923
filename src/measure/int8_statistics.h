#pragma once

#include <span>

#include "measure/calibration.h"
#include "passes/precision/onnx_int8.h"

namespace burnish {

/// All that `form` needs for any choice among `layers`, from two passes over the batches at most.
Int8Statistics measure_for_int8(const Graph& graph, std::span<const Layer* const> layers, Int8Form form,
                                const BatchStream& batches, Calibration calibration, const TapOptions& options);

}  // namespace burnish
