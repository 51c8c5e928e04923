#include "measure/histogram.h"

#include <gtest/gtest.h>

#include <limits>

#include "support/tensors.h"

namespace burnish {
namespace {

using Ends = std::vector<float>;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kLargest = std::numeric_limits<float>::max();

/// Of the whole range, of that without a tenth at each end, and of that of least divergence.
Ends ends_of(const std::vector<std::vector<float>>& batches) {
  Histogram histogram;
  for (const std::vector<float>& batch : batches) histogram.add(batch);
  Ends ends;
  for (const ValueRange range :
       {histogram.whole_range(), histogram.range_without_tails(0.1), histogram.range_of_least_divergence()}) {
    ends.insert(ends.end(), {range.low, range.high});
  }
  return ends;
}

std::vector<float> uniform(double low, double high) {
  const Tensor tensor = random_tensor({20000}, 1, low, high);
  return {tensor.elements<float>().begin(), tensor.elements<float>().end()};
}

TEST(Histogram, NothingAndZerosGiveAnEmptyRange) {
  EXPECT_EQ(ends_of({}), Ends(6, 0));
  EXPECT_EQ(ends_of({{}, {kNan, kInfinity, -kInfinity}}), Ends(6, 0));
  EXPECT_EQ(ends_of({std::vector<float>(100, 0)}), Ends(6, 0));
}

TEST(Histogram, IgnoresWhatIsNotFinite) {
  std::vector<float> spoiled = uniform(-1, 3);
  spoiled.insert(spoiled.begin() + 5, {kNan, kInfinity, -kInfinity});
  spoiled.insert(spoiled.end(), {kInfinity, kNan});
  EXPECT_EQ(ends_of({spoiled}), ends_of({uniform(-1, 3)}));
}

TEST(Histogram, WideningLosesNothing) {
  const std::vector<std::vector<float>> rising = {uniform(-1e-20, 1e-20), uniform(-0.1, 0.2), uniform(-3, 1), {40}};
  EXPECT_EQ(ends_of(rising), ends_of({rising.rbegin(), rising.rend()}));
}

TEST(Histogram, TakesNumbersOfOneSign) {
  for (const float low : {10.0F, -11.0F}) {
    const Ends ends = ends_of({uniform(low, low + 1)});
    // The numbers are a sample, and a bin is 1/256 wide.
    const Ends expected = {low, low + 1, low + 0.1F, low + 0.9F, low, low + 1};
    for (size_t index = 0; index < ends.size(); ++index) EXPECT_NEAR(ends[index], expected[index], 0.02) << index;
  }
}

TEST(Histogram, TakesTheExtremesOfFloat) {
  const Ends ends = ends_of({{std::numeric_limits<float>::denorm_min()}, {-kLargest, kLargest}});
  EXPECT_EQ(ends, (Ends{-kLargest, kLargest, -kLargest, kLargest, -kLargest, kLargest}));
}

}  // namespace
}  // namespace burnish
