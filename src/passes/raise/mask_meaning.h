#pragma once

// Works out what each element of a mask or bias is, from its place among the scores [B, heads, Q, K]. What is found
// holds whatever the model's mask input contains.
#include <cstdint>
#include <optional>
#include <vector>

#include "ir/rewriter.h"

namespace burnish::raising {

/// What an axis of a value runs over. A kUnit has one element.
enum class ScoreAxis : uint8_t { kBatch, kHead, kQuery, kKey, kUnit };
using ScoreAxes = std::vector<ScoreAxis>;

/// A bias as Attention's own operands say it. With neither a mask nor `causal` it is zero.
struct Masking {
  /// Of the new graph.
  ValueId key_mask = ValueId::kNone;
  bool causal = false;
  float fill = 0;
};

/// A value of the source, and the scores that it is broadcast against. `axes` are theirs, and end with the keys'.
struct MaskQuery {
  ValueId value;
  ScoreAxes axes;
  Dim queries;
  Dim keys;
};

/// Absent unless the bias is proved to be a Masking.
std::optional<Masking> masking_of_bias(Rewriter& b, const MaskQuery& bias);

/// The same for a bias that is `fill` where the condition equals `hiding`, and zero elsewhere.
std::optional<Masking> masking_of_condition(Rewriter& b, const MaskQuery& condition, bool hiding, float fill);

/// A value that varies only with the batch and the key, as [B or 1, K] in the new graph. Else kNone.
ValueId per_key_value(Rewriter& b, ValueId value, const ScoreAxes& axes);

}  // namespace burnish::raising
