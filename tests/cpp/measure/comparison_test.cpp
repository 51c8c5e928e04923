#include "measure/comparison.h"

#include <limits>

#include "measure/loss.h"
#include "measure/weights.h"
#include "support/errors.h"
#include "support/graphs.h"

namespace burnish {
namespace {

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

Tensor of(const Extents& shape, const std::vector<float>& values) { return Tensor::of(shape, values); }

LossMeter meter_of(OutputKind kind, const Tensor& expected, const Tensor& actual, const Tensor* mask = nullptr) {
  LossMeter meter(kind);
  meter.add(expected, actual, mask);
  return meter;
}

TEST(Compare, GivesTheWorstErrorAsAShareOfTheLargestValue) {
  const Difference difference = compare(of({2, 2}, {1, -8, 2, 0}), of({2, 2}, {1.25, -8, 2.5, 0}));
  EXPECT_EQ(difference.error, 0.5 / 8);
  EXPECT_EQ(difference.description, "is 2.5 at [1, 0], not 2");
  EXPECT_EQ(compare(of({0, 3}, {}), of({0, 3}, {})).error, 0);
  EXPECT_EQ(compare(of({1}, {0}), of({1}, {0})).error, 0);
}

TEST(Compare, NothingHidesBehindANonFiniteValue) {
  EXPECT_EQ(compare(of({2}, {1, 2}), of({2}, {1, kNan})).error, kInfinity);
  EXPECT_EQ(compare(of({2}, {1, kNan}), of({2}, {1, 2})).error, kInfinity);
  EXPECT_EQ(compare(of({2}, {kInfinity, 2}), of({2}, {kInfinity, 3})).error, 0.5);
}

TEST(Compare, ShapesTypesAndIntegersMustBeEqual) {
  EXPECT_EQ(compare(of({2}, {1, 2}), of({1, 2}, {1, 2})).description, "is float32[1, 2], not float32[2]");
  // A double could not tell these apart.
  const int64_t large = int64_t{1} << 60;
  const Difference difference = compare(Tensor::of<int64_t>({2}, {0, large}), Tensor::of<int64_t>({2}, {0, large + 1}));
  EXPECT_EQ(difference.error, kInfinity);
  EXPECT_EQ(difference.description, text("is {} at [1], not {}", large + 1, large));
}

TEST(Compare, SeesEveryElement) {
  const Tensor clean = random_tensor({2500}, 1);
  EXPECT_EQ(find_non_finite(clean), std::nullopt);
  for (const int64_t index : {0, 1023, 1024, 2047, 2499}) {
    const Tensor changed = Tensor::copy_of(clean);
    changed.elements<float>()[index] = 5;
    EXPECT_GT(compare(clean, changed).error, 1);
    changed.elements<float>()[index] = kNan;
    EXPECT_EQ(find_non_finite(changed), "NaN");
    changed.elements<float>()[index] = -kInfinity;
    EXPECT_EQ(find_non_finite(changed), "an infinity");
    EXPECT_EQ(find_non_finite(Tensor::cast_of(changed, DType::kFloat16)), "an infinity");
  }
}

TEST(Weights, TheBrokenOneIsNamed) {
  Builder b;
  const ValueId sum = b.op("Add", {b.input("x", floats({2})), random_weight(b, {2}, 1, "sound")});
  b.output("y", b.op("Mul", {sum, b.constant(Constant::of(of({2}, {1, kNan})), "layer.scale")}));
  EXPECT_ERROR(check_weights_finite(b.finish(), [](double) {}), "'layer.scale' is not finite: it holds NaN");
}

TEST(Loss, OfLogitsIsTheMeanKlDivergence) {
  // (1/2, 1/2) against (1/4, 3/4); and a row that is only shifted, far enough to overflow a plain softmax.
  const LossMeter meter =
      meter_of(OutputKind::kLogits, of({2, 2}, {0, 0, 1, 2}), of({2, 2}, {0, std::log(3.0F), 1001, 1002}));
  EXPECT_NEAR(meter.mean(), (0.5 * std::log(2) + 0.5 * std::log(2.0 / 3)) / 2, 1e-7);
}

TEST(Loss, OfUnitVectorsIsOneMinusTheirCosine) {
  const LossMeter meter = meter_of(OutputKind::kTensor, of({1, 2}, {1, 0}), of({1, 2}, {0.8, 0.6}));
  EXPECT_NEAR(meter.mean(), 1 - 0.8, 1e-7);
  EXPECT_EQ(meter_of(OutputKind::kTensor, of({1, 2}, {0, 0}), of({1, 2}, {0, 0})).mean(), 0);
}

TEST(Loss, OfScoresIsOverTheVarianceOfAllBatches) {
  LossMeter meter = meter_of(OutputKind::kScores, of({1, 1}, {10}), of({1, 1}, {11}));
  EXPECT_DOUBLE_EQ(meter.mean(), 1.0 / 100);
  meter.add(of({1, 1}, {14}), of({1, 1}, {14}));
  EXPECT_DOUBLE_EQ(meter.mean(), 0.5 / 4);
}

TEST(Loss, OfIntegersIsTheShareThatDiffer) {
  const LossMeter meter = meter_of(OutputKind::kIntegers, Tensor::of<int64_t>({2, 2}, {1, 2, 3, 4}),
                                   Tensor::of<int64_t>({2, 2}, {1, 2, 3, 9}));
  EXPECT_EQ(meter.mean(), 0.25);
}

TEST(Loss, LeavesOutPaddedPositions) {
  const Tensor mask = Tensor::of<int64_t>({1, 3}, {1, 0, 1});
  const Tensor expected = of({1, 3, 2}, {1, 2, 3, 4, 5, 6});
  const Tensor actual = of({1, 3, 2}, {1, 2, 9, -9, 5, 6});
  for (const OutputKind kind : {OutputKind::kTensor, OutputKind::kLogits}) {
    EXPECT_EQ(meter_of(kind, expected, actual, &mask).mean(), 0);
    EXPECT_GT(meter_of(kind, expected, actual).mean(), 0.1);
  }
  // Logits over the tokens themselves.
  const LossMeter answers =
      meter_of(OutputKind::kLogits, of({1, 3}, {0, 50, 0}), of({1, 3}, {0, 7, std::log(3.0F)}), &mask);
  EXPECT_NEAR(answers.mean(), 0.5 * std::log(4.0 / 3), 1e-7);
}

TEST(Loss, FitsOnlyWithFewOutliers) {
  const auto with_outliers = [](int count) {
    std::vector<float> values(200, 1);
    std::fill_n(values.begin(), count, 1.2F);  // A loss of 0.02 each.
    return meter_of(OutputKind::kTensor, of({200}, std::vector<float>(200, 1)), of({200}, values));
  };
  EXPECT_TRUE(with_outliers(2).fits(0.001));
  EXPECT_FALSE(with_outliers(2).fits(0.0001));
  EXPECT_LT(with_outliers(3).mean(), 0.001);
  EXPECT_FALSE(with_outliers(3).fits(0.001));
}

}  // namespace
}  // namespace burnish
