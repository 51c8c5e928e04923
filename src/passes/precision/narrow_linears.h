#pragma once

// Turning Linears into QuantizedLinears.
#include <array>
#include <map>

#include "base/thread_pool.h"
#include "passes/precision/layers.h"
#include "passes/precision/moments.h"

namespace burnish {

struct LinearFormat {
  /// kFloat16, kBFloat16, kInt8 or kInt4.
  DType weights = DType::kInt8;
  /// kFloat32, kBFloat16 or kInt8.
  DType activations = DType::kInt8;
  /// The integer weights that share a scale, and then the activations that share a step: 32, 64 or 128. With zero, each
  /// row of weights has one scale, and both sides are bounded so that any CPU multiplies them at full speed.
  int64_t block_size = 0;
  bool rotates = true;
};

/// A QuantizedLinear but for its first input.
struct NarrowLinear {
  Attributes attributes;
  std::array<ConstantPtr, 6> constants;
};

/// By the Linear that each stands for.
using NarrowLinears = std::map<const Node*, NarrowLinear>;

/// Integers are computed now. With `moments` their input is centred and equalized, and with products there too they are
/// rounded by GPTQ.
NarrowLinears narrow_layer(const Graph& graph, const Layer& layer, const LinearFormat& format,
                           const InputMoments* moments, ThreadPool& pool);

/// The graph with the Linears of the `chosen` layers replaced from `made`, where that has them.
Graph with_narrow_linears(const Graph& graph, std::span<const Layer* const> chosen, const NarrowLinears& made);

}  // namespace burnish
