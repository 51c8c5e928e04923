#include "passes/precision/int8_weights.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.h"
#include "base/interrupt.h"

namespace burnish {
namespace {

// Each of a pair may be rounded up by a half, which makes the 128 that 255 can be multiplied by within 16 bits.
constexpr float kLargest = 127;
// The product of two scales is then still a normal number.
constexpr float kLeastScale = 1e-18F;
constexpr int64_t kPieceElements = 1 << 18;

// Magnitudes are in the order of their bits, with NaN last. As integers, their maximum is vectorized.
int32_t magnitude_bits(float value) { return std::bit_cast<int32_t>(std::abs(value)); }

float largest_magnitude(std::span<const float> row) {
  int32_t largest = 0;
  for (const float weight : row) largest = std::max(largest, magnitude_bits(weight));
  return std::bit_cast<float>(largest);
}

// Of a row that has `taps` weights for each input channel.
float largest_pair(std::span<const float> row, size_t taps) {
  // With an odd number of channels, a window's pairs cross from one tap to the next, in an order that is not promised.
  if (taps > 1 && row.size() / taps % 2 != 0) return 2 * largest_magnitude(row);
  int32_t largest = magnitude_bits(largest_magnitude(row));
  if (taps == 1) {
    for (size_t pair = 0; pair < row.size() / 2; ++pair)
      largest = std::max(largest, magnitude_bits(row[2 * pair] + row[2 * pair + 1]));
    return std::bit_cast<float>(largest);
  }
  for (size_t first = 0; first + 2 * taps <= row.size(); first += 2 * taps) {
    for (size_t at = first; at < first + taps; ++at)
      largest = std::max(largest, magnitude_bits(row[at] + row[at + taps]));
  }
  return std::bit_cast<float>(largest);
}

// Faster than std::nearbyint where the instruction set has no rounding of its own.
int8_t rounded(float quotient) {
  constexpr float kRounder = 0x1.8p23F;
  return static_cast<int8_t>(quotient + kRounder - kRounder);
}

// `scale_of` may change the row that it is shown.
Int8Weights round_rows(const Constant& source, FunctionRef<float(int64_t index, std::span<float> row)> scale_of) {
  const int64_t columns = source.columns();
  const int64_t step = std::max<int64_t>(kPieceElements / columns, 1);
  Int8Weights result{Tensor::allocate(DType::kInt8, source.shape()), std::vector<float>(source.rows())};
  auto next = result.elements.elements<int8_t>().begin();
  std::vector<float> piece(step * columns);
  for (int64_t index = 0; index < source.rows(); ++index) {
    if (index % step == 0) {
      check_interrupt();
      const Constant::Window window{index, std::min(step, source.rows() - index), 0, columns};
      source.read(window, reinterpret_cast<std::byte*>(piece.data()), columns);
    }
    const std::span<float> row = std::span(piece).subspan(index % step * columns, columns);
    const float scale = result.scales[index] = std::max(scale_of(index, row), kLeastScale);
    if (!std::isfinite(scale)) fail("row {} of the weights is not finite, or too large for int8", index);
    next = std::ranges::transform(row, next, [scale](float weight) { return rounded(weight / scale); }).out;
  }
  source.release();
  return result;
}

}  // namespace

Int8Weights round_product_weights(const Constant& weights, std::span<const float> divisors,
                                  std::span<const float> least_scales, const WeightScaling& scaling) {
  constexpr float kLargestOfSevenBits = 63;
  const int64_t taps = weights.columns() / weights.shape()[1];
  const auto divide = [&](std::span<float> row) { std::ranges::transform(row, divisors, row.begin(), std::divides()); };
  Int8Weights by_row = round_rows(weights, [&](int64_t index, std::span<float> row) {
    divide(row);
    const float scale =
        scaling.seven_bits ? largest_magnitude(row) / kLargestOfSevenBits : largest_pair(row, taps) / kLargest;
    return std::max(scale, least_scales.empty() ? 0 : least_scales[index]);
  });
  if (scaling.per_channel) return by_row;
  const float largest = std::ranges::max(by_row.scales);
  return round_rows(weights, [&](int64_t, std::span<float> row) {
    divide(row);
    return largest;
  });
}

Int8Weights round_table(const Constant& table) {
  return round_rows(table, [](int64_t, std::span<float> row) { return largest_magnitude(row) / kLargest; });
}

std::vector<float> least_scales_for(std::span<const float> bias, float input_scale) {
  constexpr double kLargestBias = 1 << 30;
  std::vector<float> scales(bias.size());
  std::ranges::transform(bias, scales.begin(), [&](float each) {
    if (!std::isfinite(each)) fail("a bias is not finite");
    return static_cast<float>(std::abs(each) / kLargestBias / input_scale);
  });
  return scales;
}

Tensor round_bias(std::span<const float> bias, std::span<const float> scales) {
  Tensor result = Tensor::allocate(DType::kInt32, {std::ssize(bias)});
  std::ranges::transform(bias, scales, result.elements<int32_t>().begin(),
                         [](double each, double scale) { return static_cast<int32_t>(std::lrint(each / scale)); });
  return result;
}

}  // namespace burnish
