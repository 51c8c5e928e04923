#pragma once

// From a score for each token of the vocabulary to one token.
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "pipelines/tokens/rules.h"

namespace burnish {

constexpr float kBanned = -std::numeric_limits<float>::infinity();

/// NaN if any is.
float highest_score(std::span<const float> scores);

/// The first of the highest. Fails when a score is NaN, or the highest is not finite.
int64_t best_token(std::span<const float> scores);

/// Draws by Gumbel's trick: each token's score gets noise that depends only on the seed, the row, the place and the
/// token, and the highest wins. So scores that differ in their last bits, as on another CPU, change a draw only at a
/// near tie, where one random number against a running sum of them would be moved by every token's error.
class TokenSampler {
 public:
  explicit TokenSampler(const TokenSampling& sampling) : sampling_(sampling) {}

  /// Only the first call allocates.
  int64_t draw(std::span<const float> scores, uint64_t row, int64_t place);

 private:
  struct Candidate {
    float score;
    int32_t id;

    /// The better one comes first.
    bool operator<(const Candidate& other) const { return score != other.score ? score > other.score : id < other.id; }
  };

  double weight(float score, float highest) const;
  /// Each leaves its tokens in `candidates_`, and gives the weight that top-p takes its share of.
  double gather_top_k(std::span<const float> scores, float highest);
  double gather_likely(std::span<const float> scores, float highest);
  void keep_top_p(double total, float highest);

  TokenSampling sampling_;
  std::vector<Candidate> candidates_;
};

}  // namespace burnish
