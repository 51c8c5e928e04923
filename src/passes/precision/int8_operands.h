#pragma once

// The pieces that ONNX's quantized operators are given.
#include <limits>
#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "ir/builder.h"
#include "passes/precision/int8_weights.h"
#include "passes/precision/value_range.h"

namespace burnish {

constexpr int kUnsignedWeightZero = 128;

/// The defaults are what ONNX Runtime's CPU provider runs fastest.
struct IntegerTypes {
  /// Of 8 bits, or as QDQ of 16.
  DType activations = DType::kUint8;
  bool symmetric_activations = false;
  /// kInt8, or kUint8 with a zero point of 128.
  DType weights = DType::kInt8;
  WeightScaling scaling;
};

/// The numbers that an activation's integers stand for: (element - zero) * scale.
struct Int8Grid {
  float scale = 1;
  int32_t zero = 0;
  DType dtype = DType::kUint8;

  /// Covers `range` and zero, and ends at `ceiling` at the latest.
  static Int8Grid over(ValueRange range, float ceiling = std::numeric_limits<float>::infinity(),
                       const IntegerTypes& types = {});

  ValueId scale_in(Builder& b) const { return b.scalar(scale, DType::kFloat32); }
  ValueId zero_in(Builder& b) const { return b.scalar(zero, dtype); }
  ValueId quantize(Builder& b, ValueId x) const { return b.op("QuantizeLinear", {x, scale_in(b), zero_in(b)}); }
  ValueId dequantize(Builder& b, ValueId x) const { return b.op("DequantizeLinear", {x, scale_in(b), zero_in(b)}); }
};

/// A layer's weights, with a scale for each output or each row of a table.
struct Int8Operands {
  /// A Linear's are [K, N], as MatMul takes them.
  ConstantPtr weights;
  std::vector<float> scales;
  /// Where asked for: int32, and its scales.
  ConstantPtr bias;
  std::vector<float> bias_scales;
};

/// Rounds the weights of a graph's nodes, once for each.
class Int8Store {
 public:
  /// `graph` must outlive this.
  explicit Int8Store(const Graph& graph, const IntegerTypes& types = {}) : graph_(graph), types_(types) {}

  const IntegerTypes& types() const { return types_; }

  /// Of a Linear, a Conv or a Gather. A node's `input_factors` are the same in every call. With an `input_scale`, its
  /// bias is rounded too, if it has one.
  const Int8Operands& of(const Node& node, std::span<const float> input_factors = {}, float input_scale = 0);

 private:
  Int8Operands make(const Node& node, std::span<const float> input_factors, float input_scale);
  /// Nodes that shared their weights go on doing so, where these come out equal.
  ConstantPtr shared(ValueId source, const Tensor& rounded, bool transposed);

  struct Rounded {
    Tensor elements;
    bool transposed;
    ConstantPtr constant;
  };

  const Graph& graph_;
  IntegerTypes types_;
  std::map<std::pair<const Node*, float>, Int8Operands> operands_;
  std::unordered_multimap<ValueId, Rounded> rounded_;
};

std::vector<float> floats_of(const Constant& constant);

/// A constant vector.
ValueId floats_in(Builder& b, const std::vector<float>& numbers);

}  // namespace burnish
