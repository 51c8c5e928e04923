#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/tensor.h"
#include "pipelines/tokens/rules.h"
#include "pipelines/tokens/scores.h"

namespace burnish {

/// [V] of logits [B, V], or of the last position of [B, S, V].
TensorView logits_of_row(const TensorView& logits, int64_t row);

/// Applies the rules to a row's logits. Only the first token allocates.
class TokenChooser {
 public:
  explicit TokenChooser(TokenRules rules);

  const TokenRules& rules() const { return rules_; }

  /// Gives the row its next token, and its ending if that is a stop token or the last that was asked for.
  void extend(TokenRow& row, const TensorView& logits);

 private:
  void penalize(const TokenRow& row, const TensorView& logits);
  void constrain(const TokenRow& row);
  void ban(std::span<const int64_t> ids);
  void force(std::span<const int64_t> ids);
  /// Bans the tokens that would make the last `size` of `ids` a run that `earlier` has.
  void ban_ngrams(std::span<const int64_t> ids, std::span<const int64_t> earlier, int64_t size);

  TokenRules rules_;
  TokenSampler sampler_;
  std::vector<float> scores_;
};

}  // namespace burnish
