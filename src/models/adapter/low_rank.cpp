#include "models/adapter/low_rank.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "base/arithmetic.h"
#include "ir/piecewise.h"

namespace burnish::models {
namespace {

using Window = Constant::Window;

// A fixed count lets the compiler keep the sums in vector registers.
constexpr int64_t kBlock = 32;

// With its rows `stride` apart, and zeros between them.
std::vector<float> read_floats(const Constant& constant, const Window& window, int64_t stride) {
  std::vector<float> values(window.rows * stride);
  constant.read(window, reinterpret_cast<std::byte*>(values.data()), stride);
  return values;
}

std::array<float, kBlock> block_of_product(const float* left, const float* right, int64_t rank, int64_t stride) {
  std::array<float, kBlock> sums{};
  for (int64_t k = 0; k < rank; ++k) {
#pragma GCC unroll 32
    for (int64_t i = 0; i < kBlock; ++i) sums[i] += left[k] * right[k * stride + i];
  }
  return sums;
}

ConstantPtr length_factors(const ConstantPtr& weight, const ConstantPtr& lengths, bool of_columns) {
  const auto formula = [weight, of_columns](std::span<const Tensor> sources, const TensorView& result) {
    std::vector<double> squares(result.count());
    int64_t place = 0;
    weight->stream([&, columns = weight->columns()](const TensorView& piece) {
      for (const double value : piece.elements<const float>()) {
        squares[of_columns ? place % columns : place / columns] += value * value;
        ++place;
      }
    });
    std::ranges::transform(sources[0].elements<const float>(), squares, result.elements<float>().begin(),
                           [](float length, double square) { return static_cast<float>(length / std::sqrt(square)); });
  };
  return Constant::computed(DType::kFloat32, {lengths->shape().count()}, {lengths}, formula);
}

}  // namespace

ConstantPtr plus_product(const ConstantPtr& weight, const ConstantPtr& left, const ConstantPtr& right, float scale) {
  const auto formula = [=](const Window& window, std::byte* target, int64_t stride) {
    const int64_t rank = right->rows();
    const int64_t width = round_up(window.columns, kBlock);
    const std::vector<float> lefts = read_floats(*left, {window.row, window.rows, 0, rank}, rank);
    const std::vector<float> rights = read_floats(*right, {0, rank, window.column, window.columns}, width);
    weight->read(window, target, stride);
    for (int64_t column = 0; column < window.columns; column += kBlock) {
      const int64_t count = std::min(kBlock, window.columns - column);
      for (int64_t row = 0; row < window.rows; ++row) {
        const std::array<float, kBlock> sums = block_of_product(&lefts[row * rank], &rights[column], rank, width);
        float* merged = reinterpret_cast<float*>(target) + row * stride + column;
        for (int64_t i = 0; i < count; ++i) merged[i] += scale * sums[i];
      }
    }
  };
  return piecewise(DType::kFloat32, weight->shape(), {weight, left, right}, formula);
}

ConstantPtr with_lengths(const ConstantPtr& weight, const ConstantPtr& lengths, bool of_columns) {
  const ConstantPtr factors = length_factors(weight, lengths, of_columns);
  const auto formula = [=](const Window& window, std::byte* target, int64_t stride) {
    const Window wanted = {of_columns ? window.column : window.row, of_columns ? window.columns : window.rows, 0, 1};
    const std::vector<float> scales = read_floats(*factors, wanted, 1);
    weight->read(window, target, stride);
    for (int64_t row = 0; row < window.rows; ++row) {
      float* scaled = reinterpret_cast<float*>(target) + row * stride;
      for (int64_t column = 0; column < window.columns; ++column) scaled[column] *= scales[of_columns ? column : row];
    }
  };
  // The factors are few and costly, so they are not released with it.
  return piecewise(DType::kFloat32, weight->shape(), {weight}, formula);
}

}  // namespace burnish::models
