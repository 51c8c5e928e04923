#pragma once

// Attention(query, key, value, key_mask [B, K]?, distance_bias [heads, 2R + 1]?, bias?, gate?) -> [B, Q, heads * Dv]
//
// The query is [B, Q, heads * D], the key [B, K, kv_heads * D] and the value [B, K, kv_heads * Dv]. Each may instead
// have its heads first, as in [B, kv_heads, K, D]. Neighbouring query heads share a head of keys and values. For each
// head, the softmax of these scores weighs the values:
//
//   (gate ? scale * query.key : 0) + distance_bias[head, R + clamp(k - q, -R, R)] + bias + (1 - key_mask) * mask_fill
//
// The mask may have any numeric type, and where it is 1 it adds nothing, even with an infinite fill. With `causal` it
// counts as 0 for k > q + K - Q. The bias and the boolean gate broadcast into [B, heads, Q, K], and the key, value and
// mask may have a batch of 1.
#include <cstdint>

#include "ir/builder.h"

namespace burnish::ops {

/// A key with a bias at or below this has no weight beside a key with none, whatever real scores they have.
constexpr float kHidingBias = -1e30F;

enum AttentionInput : uint8_t { kQuery, kKey, kValue, kKeyMask, kDistanceBias, kBias, kGate, kAttentionInputs };

/// Which queries get weights of zero, where the softmax gives NaN.
enum class SoftmaxGuard : uint8_t {
  kNone,    ///< "none"
  kHidden,  ///< "hidden": those whose scores are all minus infinity
  kNan,     ///< "nan": all such queries, as in PyTorch's exports
};

SoftmaxGuard softmax_guard(const Attributes& attributes);

struct HeadSizes {
  int64_t heads;
  int64_t kv_heads;
  int64_t key_size;
  int64_t value_size;
};

/// Fails when the operands' widths do not suit the attributes.
HeadSizes head_sizes(const Attributes& attributes, const TensorType& query, const TensorType& key,
                     const TensorType& value);

/// Whether an Attention is an encoder's: rows in and out, and no mask but one on keys, which is the same for all
/// queries.
bool is_bidirectional_over_rows(const Graph& graph, const Node& attention);

/// [B, S, heads * D] as [B, heads, S, D]. An operand that already has four axes stays as it is.
ValueId heads_first(Builder& b, ValueId x, int64_t heads);
/// The inverse.
ValueId heads_merged(Builder& b, ValueId x);

/// The size of an axis, as an int64 scalar.
ValueId axis_size(Builder& b, ValueId x, int64_t axis);

/// What a key mask adds to the scores, in the mask's shape.
ValueId mask_to_bias(Builder& b, ValueId key_mask, float mask_fill, DType dtype);

/// The bias of every query and key, [heads, Q, K], from the inputs of an Attention.
ValueId expand_distance_bias(Builder& b, const Values& inputs);

// The steps of the decomposition, for operators that put more between them. Scores and weights are [B, heads, Q, K].
ValueId attention_scores(Builder& b, ValueId query, ValueId key, const HeadSizes& sizes, float scale);
ValueId attention_weights(Builder& b, ValueId scores, SoftmaxGuard guard);
ValueId weighted_values(Builder& b, ValueId weights, ValueId value, const HeadSizes& sizes);

}  // namespace burnish::ops
