// Each aid to rounding weights must lower the error of a layer's output on inputs that it has not seen.
#include "ir/evaluator.h"
#include "ir/ops/quantized_linear.h"
#include "passes/precision/gptq.h"
#include "passes/precision/narrow_linears.h"
#include "support/graphs.h"

namespace burnish {
namespace {

constexpr int64_t kWidth = 96;

// Channels that are much alike, with a mean, and of which one is far the largest.
Tensor awkward_inputs(int64_t rows, uint32_t seed) {
  const Tensor own = random_tensor({rows, kWidth}, seed);
  const Tensor shared = random_tensor({rows, 4}, seed + 1);
  for (int64_t i = 0; i < own.count(); ++i) {
    float& x = own.elements<float>()[i];
    x = (0.1F * x + shared.elements<float>()[i / kWidth * 4 + i % 4] + 0.5F) * (i % kWidth == 7 ? 100.0F : 1.0F);
  }
  return own;
}

InputMoments moments_of(const Tensor& rows, bool with_products) {
  InputMoments moments{rows.shape[0], std::vector<float>(kWidth), std::vector<float>(kWidth),
                       std::vector<float>(kWidth)};
  std::vector<float> products(kWidth * kWidth);
  const auto count = static_cast<float>(rows.shape[0]);
  for (int64_t row = 0; row < rows.shape[0]; ++row) {
    const auto x = rows.elements<float>().subspan(row * kWidth, kWidth);
    for (int64_t i = 0; i < kWidth; ++i) {
      moments.mean[i] += x[i] / count;
      moments.mean_square[i] += x[i] * x[i] / count;
      moments.largest[i] = std::max(moments.largest[i], std::abs(x[i]));
      for (int64_t j = 0; j < kWidth; ++j) products[i * kWidth + j] += x[i] * x[j] / count;
    }
  }
  if (with_products) moments.products = {Tensor::of({kWidth, kWidth}, products)};
  return moments;
}

double squared_error(const LinearFormat& format, const InputMoments* moments) {
  Builder b;
  const Tensor weights = random_tensor({40, kWidth}, 3);
  for (int64_t row = 0; row < 40; ++row) weights.elements<float>()[row * kWidth + 7] /= 100;
  b.output("y", b.op("Linear", {b.input("x", floats({Dim::symbol("n"), kWidth})), b.constant(Constant::of(weights)),
                                random_weight(b, {40}, 4)}));
  const Graph graph = b.finish();
  const Layer layer = layers_of(graph).at(0);
  ThreadPool pool(2);
  const Graph narrow =
      with_narrow_linears(graph, std::array{&layer}, narrow_layer(graph, layer, format, moments, pool));
  const std::vector inputs = {awkward_inputs(50, 20)};
  const std::vector<double> expected = values_of(evaluate(graph, inputs)[0]);
  const std::vector<double> actual = values_of(evaluate(narrow, inputs)[0]);
  double error = 0;
  double whole = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    error += std::pow(actual[i] - expected[i], 2);
    whole += std::pow(expected[i], 2);
  }
  return error / whole;
}

TEST(Rounding, EqualizationTakesAwayWhatAnOutlierCosts) {
  const InputMoments moments = moments_of(awkward_inputs(400, 10), false);
  for (const bool rotates : {false, true}) {
    EXPECT_LT(squared_error({.rotates = rotates}, &moments), squared_error({.rotates = rotates}, nullptr) / 20);
    // Both sides have some 35 levels to a deviation, and each adds a twelfth of a level squared.
    EXPECT_LT(squared_error({.rotates = rotates}, &moments), 2 * 2 / (12.0 * 35 * 35));
  }
}

TEST(Rounding, GptqBeatsTheNearestLevel) {
  const InputMoments plain = moments_of(awkward_inputs(400, 10), false);
  const InputMoments correlated = moments_of(awkward_inputs(400, 10), true);
  for (const bool rotates : {false, true}) {
    const LinearFormat format{DType::kInt4, DType::kFloat32, 32, rotates};
    EXPECT_LT(squared_error(format, &correlated), squared_error(format, &plain) / 4);
  }
}

TEST(Rounding, NoStrandPassesItsLimit) {
  ThreadPool pool(1);
  const Tensor covariance = moments_of(awkward_inputs(400, 10), true).products[0];
  covariance_to_feedback(covariance);
  const IntegerWeights rounded =
      round_weights(random_tensor({70, kWidth}, 5, 0.9, 1), {8, 0, 202}, std::array{covariance}, pool);
  std::vector<double> squares(rounded.integers.count() / 16);
  for (int64_t i = 0; i < rounded.integers.count(); ++i) {
    squares[i / ops::kDepthStep * 2 + i / 2 % 2] += std::pow(rounded.integers.real_at(i) - 128, 2);
  }
  EXPECT_LE(std::ranges::max(squares), 202 * 202);
  EXPECT_GT(std::ranges::max(squares), 195 * 195);
}

TEST(Rounding, SurvivesSamplesThatShowNothing) {
  const Tensor constant = random_tensor({16, kWidth}, 0, 2, 2);
  const InputMoments moments = moments_of(constant, true);
  EXPECT_LT(squared_error({}, &moments), 2 * squared_error({}, nullptr));
}

}  // namespace
}  // namespace burnish
