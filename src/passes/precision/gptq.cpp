#include "passes/precision/gptq.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/arithmetic.h"
#include "ir/ops/quantized_linear.h"

namespace burnish {
namespace {

// Rows of weights are rounded side by side, in loops of a size that the compiler vectorizes.
constexpr int64_t kAbreast = 32;
using Abreast = std::array<float, kAbreast>;

float dot(const float* a, const float* b, int64_t count) {
  constexpr int64_t kPartials = 16;
  std::array<float, kPartials> partials{};
  int64_t at = 0;
  for (; at + kPartials <= count; at += kPartials) {
#pragma GCC unroll 16
    for (int64_t lane = 0; lane < kPartials; ++lane) partials[lane] += a[at + lane] * b[at + lane];
  }
  float sum = 0;
  for (; at < count; ++at) sum += a[at] * b[at];
  for (const float partial : partials) sum += partial;
  return sum;
}

// To the nearest, for magnitudes under 2^22, without a call into the C library.
float nearest(float x) {
  constexpr float kShifter = 0x1.8p23F;
  return x + kShifter - kShifter;
}

int64_t strand_member(int64_t strand, int64_t member) {
  return strand / 2 * ops::kDepthStep + member / 2 * 4 + strand % 2 * 2 + member % 2;
}

float strand_square(std::span<const float> row, int64_t strand) {
  float sum = 0;
  for (int64_t member = 0; member < ops::kDepthStep / 2; ++member) {
    const float x = row[strand_member(strand, member)];
    sum += x * x;
  }
  return sum;
}

int64_t strand_count(std::span<const float> row) { return 2 * std::ssize(row) / ops::kDepthStep; }

// Feedback and rounding can take a strand just past its limit.
void enforce_limit(std::span<float> levels, int64_t limit) {
  for (int64_t strand = 0; strand < strand_count(levels); ++strand) {
    while (strand_square(levels, strand) > static_cast<float>(limit * limit)) {
      float* largest = &levels[strand_member(strand, 0)];
      for (int64_t member = 1; member < ops::kDepthStep / 2; ++member) {
        float& level = levels[strand_member(strand, member)];
        if (std::abs(level) > std::abs(*largest)) largest = &level;
      }
      *largest -= std::copysign(1.0F, *largest);
    }
  }
}

class Rounder {
 public:
  Rounder(const TensorView& weights, const IntegerFormat& format, std::span<const Tensor> feedback)
      : weights_(weights.elements<float>()),
        format_(format),
        feedback_(feedback),
        rows_(weights.shape[0]),
        depth_(weights.shape[1]),
        block_(format.block_size == 0 ? depth_ : format.block_size),
        highest_(static_cast<float>((1 << (format.bits - 1)) - 1)),
        // The extra negative level is worth having only where levels are few.
        lowest_(format.bits < 8 || !format.symmetric ? -highest_ - 1 : -highest_),
        result_{Tensor::allocate(DType::kUint8, {rows_, depth_ * format.bits / 8}),
                Tensor::allocate(DType::kFloat32, {rows_, depth_ / block_})} {
    if (!format.symmetric) result_.zero_points = Tensor::allocate(DType::kFloat32, result_.scales.shape);
  }

  IntegerWeights run(ThreadPool& pool) const {
    std::vector<Scratch> scratch(
        pool.size(), {std::vector<Abreast>(depth_), std::vector<Abreast>(depth_), std::vector<Abreast>(depth_ / block_),
                      std::vector<Abreast>(depth_ / block_), std::vector<float>(depth_)});
    pool.parallel_for(ceil_div(rows_, kAbreast),
                      [&](int64_t task, int thread) { round_rows(task * kAbreast, scratch[thread]); });
    return result_;
  }

 private:
  struct Scratch {
    /// The weights by channel, and then their levels.
    std::vector<Abreast> values;
    std::vector<Abreast> errors;
    std::vector<Abreast> scales;
    /// The levels that stand for zero.
    std::vector<Abreast> zeros;
    std::vector<float> row;
  };

  float level_of(float steps) const { return nearest(std::clamp(steps, lowest_, highest_)); }

  float error_of(std::span<const float> block, float scale, float zero = 0) const {
    constexpr int64_t kPartials = 8;
    std::array<float, kPartials> errors{};
    const float inverse = 1 / scale;
    for (const float* weights = block.data(); weights != block.data() + block.size(); weights += kPartials) {
#pragma GCC unroll 8
      for (int64_t lane = 0; lane < kPartials; ++lane) {
        const float miss = weights[lane] - (level_of(weights[lane] * inverse + zero) - zero) * scale;
        errors[lane] += miss * miss;
      }
    }
    return std::accumulate(errors.begin(), errors.end(), 0.0F);
  }

  // With few levels, clipping the largest weights can pay.
  float best_narrow_scale(std::span<const float> block, float extreme) const {
    // In deviations, the step that rounds a normal distribution best with 4, 5 and 6 bits (Max, 1960).
    constexpr std::array kNormalSteps = {0.335F, 0.188F, 0.104F};
    const float whole = extreme / lowest_;
    std::array scales = {whole, 0.95F * whole, 0.9F * whole, 0.85F * whole, 1.1F * whole};
    if (format_.block_size == 0) {
      const float square = dot(block.data(), block.data(), std::ssize(block)) / static_cast<float>(block.size());
      const float normal = std::copysign(kNormalSteps[format_.bits - 4] * std::sqrt(square), whole);
      if (std::isnormal(normal)) scales = {whole, 0.9F * whole, normal, 1.1F * normal, (normal + whole) / 2};
    }
    std::array<float, scales.size()> errors{};
    std::ranges::transform(scales, errors.begin(), [&](float scale) { return error_of(block, scale); });
    return scales[std::ranges::min_element(errors) - errors.begin()];
  }

  float scale_of(std::span<const float> block) const {
    if (!std::ranges::all_of(block, [](float weight) { return std::isfinite(weight); })) return std::nanf("");
    const float extreme = *std::ranges::max_element(block, {}, [](float weight) { return std::abs(weight); });
    if (std::abs(extreme) < ops::kLeastStep) return ops::kLeastStep;
    if (format_.bits < 8) return format_.coarseness * best_narrow_scale(block, extreme);
    float scale = std::abs(extreme) / highest_;
    for (int64_t strand = 0; format_.norm_limit > 0 && strand < strand_count(block); ++strand) {
      scale = std::max(scale, std::sqrt(strand_square(block, strand)) / static_cast<float>(format_.norm_limit - 1));
    }
    return scale;
  }

  struct Grid {
    float scale;
    float zero = 0;
  };

  Grid grid_of(std::span<const float> block) const {
    const auto [least, most] = std::ranges::minmax(block);
    const float low = std::min(least, 0.0F);
    const float whole = (std::max(most, 0.0F) - low) / (highest_ - lowest_);
    if (!(whole > ops::kLeastStep) || std::isnan(dot(block.data(), block.data(), std::ssize(block))))
      return {scale_of(block)};
    const float zero = level_of(lowest_ - low / whole);
    const std::array scales = {whole, 0.95F * whole, 0.9F * whole};
    return {std::ranges::min(scales, {}, [&](float scale) { return error_of(block, scale, zero); }), zero};
  }

  void round_rows(int64_t first, Scratch& scratch) const {
    const int64_t count = std::min(kAbreast, rows_ - first);
    for (int64_t lane = 0; lane < kAbreast; ++lane) {
      const int64_t row = first + std::min(lane, count - 1);
      const auto weights = weights_.subspan(row * depth_, depth_);
      for (int64_t block = 0; block < depth_ / block_; ++block) {
        const auto own = weights.subspan(block * block_, block_);
        const auto [scale, zero] = format_.symmetric ? Grid{scale_of(own)} : grid_of(own);
        const int64_t place = row * depth_ / block_ + block;
        result_.scales.elements<float>()[place] = scratch.scales[block][lane] = scale;
        scratch.zeros[block][lane] = zero;
        if (!format_.symmetric) result_.zero_points.elements<float>()[place] = zero - lowest_;
      }
      for (int64_t channel = 0; channel < depth_; ++channel) scratch.values[channel][lane] = weights[channel];
    }
    int64_t start = 0;
    for (const Tensor& section : feedback_) {
      const int64_t width = section.shape[0];
      for (int64_t at = 0; at < width; ++at) {
        round_channel(start + at, section.elements<float>().subspan(at * width, at), scratch);
      }
      start += width;
    }
    for (; start < depth_; ++start) round_channel(start, {}, scratch);
    for (int64_t lane = 0; lane < count; ++lane) store_row(first + lane, lane, scratch);
  }

  // `shares` are of the errors of the channels just before it.
  void round_channel(int64_t channel, std::span<const float> shares, Scratch& scratch) const {
    Abreast wanted = scratch.values[channel];
    const Abreast* error = &scratch.errors[channel - std::ssize(shares)];
    for (const float share : shares) {
#pragma GCC unroll 32
      for (int64_t lane = 0; lane < kAbreast; ++lane) wanted[lane] += share * (*error)[lane];
      ++error;
    }
    const Abreast& scales = scratch.scales[channel / block_];
    const Abreast& zeros = scratch.zeros[channel / block_];
    for (int64_t lane = 0; lane < kAbreast; ++lane) {
      const float steps = wanted[lane] / scales[lane] + zeros[lane];
      const float level = std::isnan(steps) ? 0 : level_of(steps);
      scratch.errors[channel][lane] = scratch.values[channel][lane] - (level - zeros[lane]) * scales[lane];
      scratch.values[channel][lane] = level;
    }
  }

  void store_row(int64_t row, int64_t lane, Scratch& scratch) const {
    for (int64_t channel = 0; channel < depth_; ++channel) scratch.row[channel] = scratch.values[channel][lane];
    if (format_.norm_limit > 0) enforce_limit(scratch.row, format_.norm_limit);
    const int64_t bytes = result_.integers.shape[1];
    const auto stored = result_.integers.elements<uint8_t>().subspan(row * bytes, bytes);
    std::ranges::fill(stored, 0);
    for (int64_t channel = 0; channel < depth_; ++channel) {
      ops::put_weight(stored.data(), channel, format_.bits, static_cast<uint8_t>(scratch.row[channel] + highest_ + 1));
    }
  }

  std::span<const float> weights_;
  IntegerFormat format_;
  std::span<const Tensor> feedback_;
  int64_t rows_;
  int64_t depth_;
  int64_t block_;
  float highest_;
  float lowest_;
  IntegerWeights result_;
};

}  // namespace

// With covariance = U U' for an upper triangular U, the output's error is |U' e|^2. Its term for a channel involves
// only that channel and earlier ones, so each is rounded to cancel its own term.
void covariance_to_feedback(const TensorView& covariance) {
  // Samples show only some of the directions that inputs take, and the others must not be given all the error.
  constexpr float kDamping = 0.1F;
  const int64_t size = covariance.shape[0];
  const std::span<float> all = covariance.elements<float>();
  const auto at = [&](int64_t row, int64_t column) -> float& { return all[row * size + column]; };
  float damping = 0;
  for (int64_t i = 0; i < size; ++i) damping += kDamping * at(i, i) / static_cast<float>(size);
  for (int64_t column = size - 1; column >= 0; --column) {
    const int64_t later = size - column - 1;
    const float* own = &at(column, column) + 1;
    const float pivot = at(column, column) + damping - dot(own, own, later);
    if (!(pivot > damping / 2) || !std::isnormal(pivot)) return static_cast<void>(std::ranges::fill(all, 0));
    const float diagonal = std::sqrt(pivot);
    for (int64_t row = 0; row < column; ++row) {
      at(row, column) = (at(row, column) - dot(&at(row, column) + 1, own, later)) / diagonal;
      at(column, row) = at(row, column) / diagonal;
    }
  }
}

IntegerWeights round_weights(const TensorView& weights, const IntegerFormat& format, std::span<const Tensor> feedback,
                             ThreadPool& pool) {
  return Rounder(weights, format, feedback).run(pool);
}

}  // namespace burnish
