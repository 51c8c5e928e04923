#pragma once

// ONNX's forms of int8, in the patterns that ONNX Runtime's CPU provider runs on integer kernels: activations of uint8
// with one scale, and weights of int8 with a scale for each output, unless the store has other `IntegerTypes`.
#include <map>
#include <span>
#include <vector>

#include "passes/precision/int8_operands.h"
#include "passes/precision/layers.h"

namespace burnish {

enum class Int8Form : uint8_t {
  /// QuantizeLinear and DequantizeLinear around the operators of fp32.
  kQdq,
  /// QLinearMatMul and QLinearConv. What the standard has no such operator for is as in kQdq.
  kQOperator,
  /// DynamicQuantizeLinear and MatMulInteger. It has no Conv, which ConvInteger would make slower than fp32.
  kDynamic,
};

/// How a value is rounded.
struct Int8Scaling {
  /// For each channel of its last axis, to level outliers. Empty for none.
  std::vector<float> factors;
  /// Of the value times its factors.
  ValueRange range;
};

/// What samples showed. The dynamic form needs none of it, and reads only the factors of inputs.
struct Int8Statistics {
  /// By the input of a layer of Linears.
  std::map<ValueId, Int8Scaling> inputs;
  /// For kQOperator, by the output of a Linear: of its product, before the bias.
  std::map<ValueId, Int8Scaling> products;
  /// Of the inputs of Convs, and the results of `int8_region`.
  std::map<ValueId, ValueRange> ranges;
};

/// With the `chosen` layers of `graph` in int8. `store` is that graph's, and serves one form and one set of statistics.
Graph to_onnx_int8(const Graph& graph, std::span<const Layer* const> chosen, Int8Form form,
                   const Int8Statistics& statistics, Int8Store& store);

}  // namespace burnish
