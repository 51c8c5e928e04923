#include "measure/next_tokens.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/error.h"
#include "measure/loss.h"
#include "runtime/cpu/divergence.h"
#include "support/graphs.h"

namespace burnish {
namespace {

Tensor sharp_logits(const Extents& shape, uint64_t seed) {
  const Tensor logits = random_tensor(shape, seed);
  for (float& logit : logits.elements<float>()) logit *= 9;
  return logits;
}

Tensor disturbed(const Tensor& logits, float size) {
  const Tensor result = random_tensor(logits.shape, 99);
  for (int64_t i = 0; float& logit : result.elements<float>()) logit = logits.elements<float>()[i++] + size * logit;
  return result;
}

double log_total(std::span<const float> logits) {
  double total = 0;
  for (const double logit : logits) total += std::exp(logit);
  return std::log(total);
}

double slow_divergence(std::span<const float> expected, std::span<const float> actual) {
  const double expected_total = log_total(expected);
  const double actual_total = log_total(actual);
  double sum = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    const double log_p = expected[i] - expected_total;
    if (std::isfinite(log_p)) sum += std::exp(log_p) * (log_p - (actual[i] - actual_total));
  }
  return sum;
}

// Each exponential is good to 2e-7, and each logit's distance from the largest to an ulp of 16.
constexpr double kRounding = 2e-6;

TEST(Divergence, MatchesDoublePrecisionOnEveryInstructionSet) {
  for (const Isa isa : {Isa::kPortable, best_isa()}) {
    const auto compare = cpu::divergence_routines_for(isa).compare;
    for (const int64_t count : {1, 3, 17, 1031, 50257}) {
      const Tensor expected = sharp_logits({count}, count);
      const Tensor actual = disturbed(expected, 0.5F);
      const auto wanted = expected.elements<float>();
      const auto given = actual.elements<float>();
      if (count > 2) wanted[2] = given[2] = -INFINITY;
      const cpu::Divergence found = compare(wanted.data(), given.data(), count);
      EXPECT_NEAR(found.nats, slow_divergence(wanted, given), kRounding);
      EXPECT_NEAR(found.actual_log_total, log_total(given), kRounding);
      EXPECT_EQ(found.actual_best, std::ranges::max_element(given) - given.begin());
      EXPECT_EQ(compare(wanted.data(), wanted.data(), count).nats, 0);
      for (const float broken : {NAN, INFINITY}) {
        given.back() = broken;
        EXPECT_TRUE(std::isnan(compare(wanted.data(), given.data(), count).nats));
      }
    }
  }
}

class NextTokens : public testing::Test {
 protected:
  static constexpr int64_t kWidth = 1500;

  std::span<const float> row(const Tensor& logits, int64_t index) const {
    return logits.elements<const float>().subspan(index * kWidth, kWidth);
  }

  // One position is in the cache. The first row is padded on the left, and the second on the right.
  Tensor ids_ = Tensor::of<int64_t>({2, 3}, {0, 7, 8, 9, 10, 0});
  Tensor mask_ = Tensor::of<int64_t>({2, 4}, {0, 0, 1, 1, 1, 1, 1, 0});
  Tensor expected_ = sharp_logits({2, 3, kWidth}, 1);
  Tensor actual_ = disturbed(expected_, 0.3F);
};

TEST_F(NextTokens, PaddingDoesNotCount) {
  actual_.elements<float>().front() = actual_.elements<float>().back() = NAN;
  double divergence = 0;
  for (const int64_t index : {1, 2, 3, 4}) divergence += slow_divergence(row(expected_, index), row(actual_, index));
  const auto surprise = [&](const Tensor& logits) {
    return log_total(row(logits, 1)) - row(logits, 1)[8] + log_total(row(logits, 3)) - row(logits, 3)[10];
  };
  const NextTokenTally tally = tally_next_tokens(ids_, mask_, expected_, actual_);
  EXPECT_EQ(tally.positions, 4);
  EXPECT_EQ(tally.continued, 2);
  EXPECT_NEAR(tally.divergence, divergence, 4 * kRounding);
  EXPECT_NEAR(tally.surprise_before, surprise(expected_), 2 * kRounding);
  EXPECT_NEAR(tally.surprise_after, surprise(actual_), 2 * kRounding);

  LossMeter meter(OutputKind::kLogits);
  const Tensor of_new_tokens = Tensor::of<int64_t>({2, 3}, {0, 1, 1, 1, 1, 0});
  meter.add(expected_, actual_, &of_new_tokens);
  EXPECT_NEAR(meter.mean(), divergence / 4, kRounding);
}

TEST_F(NextTokens, StoredLogitsGiveTheSameSums) {
  StoredLogits stored;
  stored.add(ids_, mask_, actual_);
  stored.add(ids_, mask_, expected_);
  NextTokenTally total;
  for (const NextTokenTally& each : stored.tally(1, actual_)) total += each;
  const NextTokenTally exact = tally_next_tokens(ids_, mask_, expected_, actual_);
  // A stored logit is off by up to 1/4096, which multiplies a difference of up to 0.3.
  EXPECT_NEAR(total.divergence, exact.divergence, 4 * 0.3 / 4096);
  EXPECT_EQ(total.agreed, exact.agreed);
  EXPECT_EQ(total.surprise_before, exact.surprise_before);
  EXPECT_NEAR(total.surprise_after, exact.surprise_after, kRounding);
  const NextTokenTally same = stored.tally(0, actual_).front();
  EXPECT_EQ(same.agreed, 2);
  EXPECT_LT(same.divergence, kRounding);
  EXPECT_THROW(stored.tally(0, sharp_logits({2, 2, kWidth}, 1)), Error);
}

}  // namespace
}  // namespace burnish
