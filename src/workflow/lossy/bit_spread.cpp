#include "workflow/lossy/bit_spread.h"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace burnish {
namespace {

// Of the loss with 4 bits. A bit would take three quarters off, but some of it goes to clipping fewer weights.
double share_of_loss(int64_t bits) {
  constexpr double kShareForEachBit = 0.3;
  return std::pow(kShareForEachBit, static_cast<double>(bits - 4));
}

}  // namespace

LayerBits spread_bits(std::span<const Claim> claims, int64_t most_bytes, double enough) {
  std::vector<size_t> steps(claims.size());
  int64_t bytes = 0;
  double loss = 0;
  for (const Claim& claim : claims) {
    bytes += claim.widths.front().bytes;
    loss += claim.loss * share_of_loss(claim.widths.front().bits);
  }
  while (loss > enough) {
    struct Step {
      size_t claim = 0;
      int64_t bytes = 1;
      double saved = 0;
    } best;
    for (size_t index = 0; index < claims.size(); ++index) {
      const Claim& claim = claims[index];
      if (steps[index] + 1 == claim.widths.size()) continue;
      const Width& now = claim.widths[steps[index]];
      const Width& next = claim.widths[steps[index] + 1];
      const Step step{index, next.bytes - now.bytes, claim.loss * (share_of_loss(now.bits) - share_of_loss(next.bits))};
      const bool better = step.saved * static_cast<double>(best.bytes) > best.saved * static_cast<double>(step.bytes);
      if (better && bytes + step.bytes <= most_bytes) best = step;
    }
    if (best.saved == 0) break;
    ++steps[best.claim];
    bytes += best.bytes;
    loss -= best.saved;
  }
  LayerBits bits;
  for (size_t index = 0; index < claims.size(); ++index)
    bits[claims[index].layer] = claims[index].widths[steps[index]].bits;
  return bits;
}

int64_t q4_0_bytes(const Graph& graph, std::span<const Layer* const> layers) {
  // Its output layer is Q6_K where whole blocks of that fit a row, and else Q8_0.
  constexpr int64_t kQ6Block = 256;
  const Layer* output = output_layer(layers);
  double bits = 0;
  for (const Layer* layer : layers) {
    if (layer->tied != nullptr) continue;
    const double each = layer != output ? 4.5 : graph.type(layer->input).fixed(-1) % kQ6Block == 0 ? 6.5625 : 8.5;
    bits += each * static_cast<double>(layer->weights);
  }
  return static_cast<int64_t>(bits / 8);
}

const Layer* output_layer(std::span<const Layer* const> layers) {
  const auto found = std::ranges::find(layers | std::views::reverse, Layer::Kind::kLinear, &Layer::kind);
  return found.base() == layers.begin() ? nullptr : *found;
}

}  // namespace burnish
