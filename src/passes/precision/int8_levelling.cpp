#include "passes/precision/int8_levelling.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "base/arithmetic.h"
#include "base/lanes.h"
#include "passes/precision/equalize.h"

namespace burnish {
namespace {

// Levelling takes a Mul, which is worth its time where the largest channel is this many times a typical one.
constexpr float kOutlierRatio = 4;

struct Trial {
  std::vector<float> factors;
  /// Sums over the levelled weights: of all squares, and of the largest square in each row.
  double squares = 0;
  double largest_squares = 0;
  /// One over the square of each factor, and zeros up to a whole number of vectors.
  std::vector<float> gains;

  void add_row(std::span<const float> weights) {
    Lanes sum{};
    Lanes largest{};
    for (size_t channel = 0; channel < gains.size(); channel += kLanes) {
      const Lanes weight = load_lanes(&weights[channel]);
      const Lanes square = weight * weight * load_lanes(&gains[channel]);
      sum += square;
      largest = square > largest ? square : largest;
    }
    squares += sum[0] + sum[1] + sum[2] + sum[3];
    largest_squares += std::max({largest[0], largest[1], largest[2], largest[3]});
  }

  // In proportion to the variance that rounding adds to a row of the result: each side's step times the other side.
  double noise(const InputMoments& moments) const {
    // A weight has 127 steps to its largest, and an input 255 to once or twice its largest, by its signs.
    constexpr double kRatioOfSteps = 1.5;
    double largest = 0;
    double input_squares = 0;
    for (size_t channel = 0; channel < factors.size(); ++channel) {
      const double factor = factors[channel];
      largest = std::max(largest, moments.largest[channel] * factor);
      input_squares += moments.mean_square[channel] * factor * factor;
    }
    return largest * largest * squares + kRatioOfSteps * kRatioOfSteps * largest_squares * input_squares;
  }
};

}  // namespace

std::vector<float> levelling_of(std::vector<float> magnitudes) {
  std::vector<float> live = magnitudes;
  std::erase_if(live, [](float magnitude) { return !std::isnormal(magnitude); });
  if (live.empty()) return {};
  const auto median = live.begin() + std::ssize(live) / 2;
  std::ranges::nth_element(live, median);
  if (std::ranges::max(live) <= kOutlierRatio * *median) return {};
  for (float& each : magnitudes) each = std::isfinite(each) ? *median / std::max(each, *median) : 1;
  return magnitudes;
}

std::vector<float> levelling_of_input(const Graph& graph, const Layer& layer, const InputMoments& moments) {
  const std::vector<float> whole = levelling_of(moments.largest);
  if (whole.empty()) return {};
  const std::vector<float> half = equalizing_factors(graph, layer, moments, Balance::kLargest);
  std::vector<float> row(round_up(std::ssize(half), kLanes));
  std::vector<Trial> trials;
  for (const float further : {0.0F, 0.125F, 0.25F, 0.375F, 0.5F}) {
    Trial& trial = trials.emplace_back(half);
    trial.gains.resize(row.size());
    for (size_t channel = 0; channel < half.size(); ++channel) {
      trial.factors[channel] *= std::pow(whole[channel], further);
      trial.gains[channel] = 1 / (trial.factors[channel] * trial.factors[channel]);
    }
  }
  for (const Node* node : layer.nodes) {
    size_t filled = 0;
    graph.constant(node->inputs[1])->stream([&](const TensorView& piece) {
      const auto* next = static_cast<const std::byte*>(piece.data);
      for (size_t left = piece.count(); left > 0;) {
        const size_t taken = std::min(left, half.size() - filled);
        std::memcpy(&row[filled], next, taken * sizeof(float));
        next += taken * sizeof(float);
        left -= taken;
        filled = (filled + taken) % half.size();
        if (filled > 0) continue;
        for (Trial& trial : trials) trial.add_row(row);
      }
    });
  }
  return std::ranges::min_element(trials, {}, [&](const Trial& trial) { return trial.noise(moments); })->factors;
}

}  // namespace burnish
