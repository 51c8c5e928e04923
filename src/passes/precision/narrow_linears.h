#pragma once

// Turning Linears into QuantizedLinears, and the Gathers of tables into GatherQuantizeds.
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
  /// Above zero, integer weights have this many, and not their type's.
  int64_t bits = 0;
  /// See IntegerFormat.
  float coarseness = 1;
  /// A table, and a Linear that is tied to one, must be.
  bool symmetric = true;
};

/// A QuantizedLinear but for its first input.
struct NarrowLinear {
  Attributes attributes;
  std::array<ConstantPtr, 6> constants;
};

/// By the Linear or Gather that each stands for.
using NarrowLinears = std::map<const Node*, NarrowLinear>;

/// Integers are computed now. With `moments` their input is centred and equalized, and with products there too they are
/// rounded by GPTQ.
NarrowLinears narrow_layer(const Graph& graph, const Layer& layer, const LinearFormat& format,
                           const InputMoments* moments, ThreadPool& pool);

/// What the integers of `narrow_layer` take in a file, with all that goes with them.
int64_t narrow_bytes(const Graph& graph, const Layer& layer, const LinearFormat& format);

/// The graph with the nodes of the `chosen` layers replaced from `made`, where that has them. A tied table reads the
/// weights of its Linear, so it is left alone unless that is replaced too.
Graph with_narrow_linears(const Graph& graph, std::span<const Layer* const> chosen, const NarrowLinears& made);

}  // namespace burnish
