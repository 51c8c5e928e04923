#pragma once

// QuantizedLinear(x [..., K], weight, bias [N]?, scales?, zero_points?, centre [K]?, factors [K]?) is a Linear on fp32
// whose weights are stored narrow. All inputs but x and the bias are constants.
//
// The weight is [N, depth] in fp16 or bf16, or unsigned integers of `bits` bits in uint8 [N, depth * bits / 8]. Those
// stand for (q - zero point) * scale, where both are fp32 [N, blocks], a block is `block_size` of the depth or with 0
// all of it, and the zero point is by default 2^(bits - 1). ir/ops/weight_codes.h says where in its row each one lies.
// The depth is a multiple of 32, and at least K.
//
// The input becomes (x - centre) * factors, and is padded with zeros to the depth. Each `rotation` of its elements are
// then multiplied by Sylvester's Hadamard matrix of ones and minus ones, which spreads an outlier over all of them.
// Last it is rounded to `activations`: "float32", "bfloat16" or "int8".
//
// For int8, each `activation_block` of a row, or with 0 all of it, is rounded to multiples of its own step, which is
// its largest magnitude over 127. A `norm_limit` above 0 widens the step until it is also at least each pair's sum over
// 127, and each strand's norm over that limit. The two strands of 32 elements are their even and their odd pairs. A
// CPU with no dot product of bytes can then add up a strand's products in 16 bits.
#include <span>

#include "ir/operator.h"
#include "ir/ops/weight_codes.h"

namespace burnish::ops {

enum QuantizedLinearInput : uint8_t {
  kLinearInput,
  kLinearWeight,
  kLinearBias,
  kLinearScales,
  kLinearZeroPoints,
  kLinearCentre,
  kLinearFactors,
};

constexpr float kLargestByte = 127;
/// Keeps a step's inverse finite, and any element that counts clear of underflow when it is squared.
constexpr float kLeastStep = 1e-18F;

/// Whether a node is a Linear or a QuantizedLinear.
bool is_linear(const Node& node);

/// Of a QuantizedLinear's weight of this type.
int64_t weight_depth(const Attributes& attributes, const TensorType& weight);

/// The size that the attribute `name` gives a block, where zero stands for the whole depth. Fails unless it divides
/// that.
int64_t block_of(const Attributes& attributes, std::string_view name, int64_t depth);

/// Fails unless these are a weight, its scales and its zero points.
void check_weight(const Attributes& attributes, const TensorType& weight, const TensorType& scales,
                  const TensorType& zero_points);

/// The attribute `rotation`. Fails unless it suits the depth.
int64_t rotation_of(const Attributes& attributes, int64_t depth);

/// Times Sylvester's Hadamard matrix, for each `size` runs of `run` elements.
void rotate(std::span<float> values, int64_t size, int64_t run = 1);
/// The same for each `size` elements of the last axis, in plain operators.
ValueId rotated(Builder& b, ValueId x, int64_t size);

/// A QuantizedLinear's input after its centre, factors, padding and rotation, in plain operators.
ValueId transformed_input(Builder& b, const Attributes& attributes, const Values& inputs);

}  // namespace burnish::ops
