#pragma once

// The rules of `lower_quantized`. Each gives the replacement of its node's only output, or kNone.
#include <optional>

#include "ir/rewriter.h"

namespace burnish::quantized {

inline bool is_byte(DType dtype) { return dtype == DType::kUint8 || dtype == DType::kInt8; }

/// Whether a scale or a zero point is absent, or is known to be one number.
inline bool is_single(const TensorType& type) {
  return !type.present() || (type.shape && type.rank() <= 1 && element_count(type.dims()) == 1);
}

/// Whether it is that, or a vector with a number for each of `channels`.
inline bool is_per_channel(const TensorType& type, const Dim& channels) {
  return is_single(type) || (type.shape && type.rank() == 1 && channels.value() && type.dim(0) == channels);
}

/// Such a value of the source, in the new graph: a scalar, or a vector with `trailing` axes of one after it.
ValueId broadcastable(Rewriter& b, ValueId parameter, int64_t trailing = 0);

/// Rounds fp32 `steps`, adds the zero point, which may be kNone, and saturates.
ValueId to_bytes(Builder& b, ValueId steps, ValueId zero_point, DType dtype);

/// An operand of MatMul or Gemm, as the source has it.
struct Factor {
  ValueId value;
  /// Whether the product reads it with its two axes swapped.
  bool transposed;
  /// The DequantizeLinear that makes it in fp32, or null.
  const Node* conversion;
};

/// Looks through the Transpose of a matrix.
Factor factor_of(const Rewriter& b, const Node& product, size_t side);

/// For a Gemm, `product` times alpha, plus C times beta.
ValueId finish_product(Rewriter& b, const Node& node, ValueId product);

// conversions.cpp
/// QuantizeLinear and DequantizeLinear as element-wise operators. A Gather converts only the rows that it reads.
ValueId spell_conversion(Rewriter& b, const Node& node);
/// Runs on floats what only picks among bytes, and has no kernel for them.
ValueId pick_among_floats(Rewriter& b, const Node& node);

// products.cpp
/// QLinearMatMul and QLinearConv as sums of integers, which are then scaled and rounded.
ValueId open_requantized(Rewriter& b, const Node& node);
/// MatMul, Gemm or Conv of two dequantized operands.
ValueId multiply_bytes(Rewriter& b, const Node& node);
/// A ConvInteger with groups, whose products are too short for the integer kernel.
ValueId convolve_as_floats(Rewriter& b, const Node& node);

// narrow_weights.cpp
/// MatMul or Gemm of floats and dequantized constants, as a QuantizedLinear.
ValueId multiply_by_narrow_weights(Rewriter& b, const Node& node);
/// Makes an Add after a QuantizedLinear its bias.
ValueId absorb_bias(Rewriter& b, const Node& node);

}  // namespace burnish::quantized
