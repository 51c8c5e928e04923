#pragma once

// Spending a language model's bytes where they lower its loss most.
#include <map>
#include <span>
#include <vector>

#include "passes/precision/layers.h"

namespace burnish {

/// One form that a layer's weights may take.
struct Width {
  int64_t bits;
  int64_t bytes;
};

struct Claim {
  const Layer* layer;
  /// The narrowest first.
  std::vector<Width> widths;
  /// What the layer alone loses with 4 bits.
  double loss;
};

using LayerBits = std::map<const Layer*, int64_t>;

/// Widens layers, by the loss saved for each byte, until the sum of their losses is `enough` or no more fits in
/// `most_bytes`. None is narrower than its narrowest, whatever that takes.
LayerBits spread_bits(std::span<const Claim> claims, int64_t most_bytes, double enough);

/// What llama.cpp's Q4_0 takes for the weights of `layers`, the last Linear of which is the output layer.
int64_t q4_0_bytes(const Graph& graph, std::span<const Layer* const> layers);

/// The last Linear layer, or null.
const Layer* output_layer(std::span<const Layer* const> layers);

}  // namespace burnish
