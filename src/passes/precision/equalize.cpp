#include "passes/precision/equalize.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace burnish {
namespace {

using Squares = std::vector<double>;

Squares weight_squares(const Graph& graph, const Layer& layer, size_t channels, Balance balance) {
  Squares squares(channels);
  for (const Node* node : layer.nodes) {
    size_t channel = 0;
    graph.constant(node->inputs[1])->stream([&](const TensorView& piece) {
      const Tensor aligned = Tensor::copy_of(piece);
      for (const double weight : aligned.elements<float>()) {
        double& square = squares[channel];
        square = balance == Balance::kLargest ? std::max(square, weight * weight) : square + weight * weight;
        if (++channel == channels) channel = 0;
      }
    });
  }
  return squares;
}

Squares input_squares(const InputMoments& moments, Balance balance) {
  Squares squares(moments.mean.size());
  for (size_t channel = 0; channel < squares.size(); ++channel) {
    const double largest = moments.largest[channel];
    const double mean = moments.mean[channel];
    squares[channel] =
        balance == Balance::kLargest ? largest * largest : std::max(moments.mean_square[channel] - mean * mean, 0.0);
  }
  return squares;
}

// Relative to the typical one, and at least `floor` of it. The median, as one outlier can be most of the mean.
Squares levelled(Squares squares, double floor) {
  Squares live;
  std::ranges::copy_if(squares, std::back_inserter(live), [](double square) { return std::isnormal(square); });
  if (live.empty()) return Squares(squares.size(), 1);
  const auto middle = live.begin() + std::ssize(live) / 2;
  std::ranges::nth_element(live, middle);
  for (double& square : squares) square = std::isfinite(square) ? square / *middle + floor : 1;
  return squares;
}

}  // namespace

std::vector<float> equalizing_factors(const Graph& graph, const Layer& layer, const InputMoments& moments,
                                      Balance balance) {
  // A channel that slept through the samples may wake, whereas the weights are known for certain.
  constexpr double kInputFloor = 0.1;
  constexpr double kWeightFloor = 1e-8;
  constexpr double kWidest = 1e6;
  const Squares inputs = levelled(input_squares(moments, balance), kInputFloor);
  const Squares weights = levelled(weight_squares(graph, layer, inputs.size(), balance), kWeightFloor);
  std::vector<float> factors(inputs.size());
  for (size_t channel = 0; channel < factors.size(); ++channel) {
    const double factor = std::pow(weights[channel] / inputs[channel], 0.25);
    factors[channel] = static_cast<float>(std::clamp(factor, 1 / kWidest, kWidest));
  }
  return factors;
}

}  // namespace burnish
