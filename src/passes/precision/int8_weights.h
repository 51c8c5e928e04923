#pragma once

// Weights of 8 bits with a scale for each row and no zero point. These fail on a weight that is not finite.
#include <span>
#include <vector>

#include "ir/constant.h"

namespace burnish {

struct Int8Weights {
  /// In the shape of their source.
  Tensor elements;
  std::vector<float> scales;
};

struct WeightScaling {
  /// Else all rows get the same scale.
  bool per_channel = true;
  bool seven_bits = false;
};

/// Of a Linear [N, K] or a Conv [N, C, ...], each column first divided by its entry in `divisors`, if there are any.
/// No scale is below its entry in `least_scales`, if there are any.
///
/// A CPU without VNNI multiplies uint8 by int8 two at a time, and saturates their sum at 16 bits. ONNX Runtime pairs
/// the input channels 0 and 1, 2 and 3, and so on, so each such pair of weights is kept to a sum of at most 128. That
/// costs about half of the precision that 7 bits would.
Int8Weights round_product_weights(const Constant& weights, std::span<const float> divisors = {},
                                  std::span<const float> least_scales = {}, const WeightScaling& scaling = {});

/// Of a table, which is only looked up, and so uses the whole range.
Int8Weights round_table(const Constant& table);

/// The least scales of the weights at which `bias` fits in int32 with room for the products.
std::vector<float> least_scales_for(std::span<const float> bias, float input_scale);

/// int32
Tensor round_bias(std::span<const float> bias, std::span<const float> scales);

}  // namespace burnish
