#pragma once

#include "ir/ops/attention.h"
#include "runtime/gpu/kernel.h"

namespace burnish::gpu {

/// A lane holds its share of a head's sums in registers.
constexpr int64_t kLargestHead = 128;

struct AttentionSettings {
  DType dtype;
  ops::HeadSizes sizes;
  /// The columns at which the query, the key and the value start, as they may be parts of one product.
  Integers starts;
  float scale;
  float mask_fill;
  bool causal;
  ops::SoftmaxGuard guard;
  bool has_distance_bias, has_bias, has_gate;
};

/// Attention's operands, but that the key mask is what it adds to the scores, in fp32.
std::unique_ptr<Kernel> make_attention(const Target& target, const AttentionSettings& settings);

}  // namespace burnish::gpu
