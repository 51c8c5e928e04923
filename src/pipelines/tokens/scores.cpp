#include "pipelines/tokens/scores.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "base/lanes.h"

namespace burnish {
namespace {

// Long enough to pay for gathering the lanes, and short enough to search once more.
constexpr size_t kBlock = 512;

// SplitMix64's number at `index` in the stream of `key`.
uint64_t random_bits(uint64_t key, uint64_t index) {
  uint64_t bits = key + (index + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

class Race {
 public:
  explicit Race(uint64_t key) : key_(key) {}

  void enter(int64_t id, double logit) {
    const uint64_t bits = random_bits(key_, id);
    // The noise is below -log(uniform), which the leading zeros bound. Few tokens get as far as a logarithm.
    if (logit + (std::countl_zero(bits >> 12) - 11) * std::numbers::ln2 <= lead_) return;
    const double uniform = (static_cast<double>(bits >> 12) + 0.5) * 0x1p-52;
    const double result = logit - std::log(-std::log1p(-uniform));
    if (result <= lead_) return;
    lead_ = result;
    winner_ = id;
  }

  int64_t winner() const { return winner_; }

 private:
  uint64_t key_;
  double lead_ = -std::numeric_limits<double>::infinity();
  int64_t winner_ = 0;
};

}  // namespace

float highest_score(std::span<const float> scores) {
  // A maximum can drop a NaN, but a sum keeps it. Banned tokens only make the sum infinite.
  Lanes highest[2] = {Lanes{} + kBanned, Lanes{} + kBanned};
  Lanes sums[2] = {};
  const auto take = [&](int half, const float* values) {
    const Lanes next = load_lanes(values);
    highest[half] = highest[half] > next ? highest[half] : next;
    sums[half] += next;
  };
  int64_t at = 0;
  for (; at + 2 * kLanes <= std::ssize(scores); at += 2 * kLanes) {
    take(0, &scores[at]);
    take(1, &scores[at + kLanes]);
  }
  float result = kBanned;
  float sum = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    result = std::max({result, float{highest[0][lane]}, float{highest[1][lane]}});
    sum += sums[0][lane] + sums[1][lane];
  }
  for (const float score : scores.subspan(at)) {
    result = std::max(result, score);
    sum += score;
  }
  return std::isnan(sum) ? sum : result;
}

int64_t best_token(std::span<const float> scores) {
  float highest = kBanned;
  size_t start = 0;
  for (size_t at = 0; at < scores.size(); at += kBlock) {
    const float own = highest_score(scores.subspan(at, std::min(kBlock, scores.size() - at)));
    if (std::isnan(own) || own == -kBanned) fail("the model's logits are not finite, so its weights are broken");
    if (own <= highest) continue;
    highest = own;
    start = at;
  }
  if (highest == kBanned) fail("no token is left to choose: the model and its generation settings ban them all");
  return std::ranges::find(scores.subspan(start), highest) - scores.begin();
}

int64_t TokenSampler::draw(std::span<const float> scores, uint64_t row, int64_t place) {
  const int64_t best = best_token(scores);
  if (sampling_.temperature == 0) return best;
  const float highest = scores[best];
  const double sharpness = 1 / sampling_.temperature;
  Race race(random_bits(random_bits(random_bits(sampling_.seed, 0), row), place));
  race.enter(best, 0);

  const bool has_top_k = sampling_.top_k > 0 && sampling_.top_k < std::ssize(scores);
  if (!has_top_k && sampling_.top_p >= 1) {
    for (int64_t id = 0; id < std::ssize(scores); ++id) race.enter(id, (scores[id] - highest) * sharpness);
    return race.winner();
  }
  candidates_.clear();
  candidates_.reserve(scores.size());
  const double total = has_top_k ? gather_top_k(scores, highest) : gather_likely(scores, highest);
  if (sampling_.top_p < 1) keep_top_p(total, highest);
  for (const auto [score, id] : candidates_) race.enter(id, (score - highest) * sharpness);
  return race.winner();
}

double TokenSampler::weight(float score, float highest) const {
  return std::exp(static_cast<float>((score - highest) / sampling_.temperature));
}

double TokenSampler::gather_top_k(std::span<const float> scores, float highest) {
  const int64_t count = sampling_.top_k;
  float bar = kBanned;
  const auto thin_out = [&] {
    std::nth_element(candidates_.begin(), candidates_.begin() + count - 1, candidates_.end());
    candidates_.resize(count);
    bar = candidates_.back().score;
  };
  for (int32_t id = 0; id < std::ssize(scores); ++id) {
    if (scores[id] <= bar) continue;
    candidates_.push_back({scores[id], id});
    if (std::ssize(candidates_) == 2 * count) thin_out();
  }
  if (std::ssize(candidates_) > count) thin_out();
  double total = 0;
  for (const Candidate& candidate : candidates_) total += weight(candidate.score, highest);
  return total;
}

double TokenSampler::gather_likely(std::span<const float> scores, float highest) {
  double total = 0;
  for (const float score : scores) total += weight(score, highest);
  // All tokens that weigh less than this together weigh less than what top-p drops, so they need no sorting.
  const double least = (1 - sampling_.top_p) * total / static_cast<double>(scores.size());
  const double bar = highest + sampling_.temperature * std::log(least);
  for (int32_t id = 0; id < std::ssize(scores); ++id) {
    if (scores[id] >= bar) candidates_.push_back({scores[id], id});
  }
  return total;
}

void TokenSampler::keep_top_p(double total, float highest) {
  std::sort(candidates_.begin(), candidates_.end());
  size_t kept = 0;
  for (double sum = 0; kept < candidates_.size() && sum < sampling_.top_p * total; ++kept) {
    sum += weight(candidates_[kept].score, highest);
  }
  candidates_.resize(kept);
}

}  // namespace burnish
