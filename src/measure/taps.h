#pragma once

// Watching a model's inner values on samples, a batch at a time, so that memory does not grow with their number.
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "ir/builder.h"

namespace burnish {

/// Batches that are made when they are asked for.
struct BatchStream {
  size_t count = 0;
  std::function<std::vector<NamedTensor>(size_t index)> batch;
  /// The input that marks padding, if there is one.
  std::string mask;
};

struct TapOptions {
  int threads = 0;
  /// Where given, makes in the graph what is handed over in place of each value, such as its largest element.
  std::function<ValueId(Builder&, ValueId)> summary;
  /// Told the share of the work that is done.
  std::function<void(double)> on_progress;
};

/// Runs `graph` on the engine, and calls `visit(index in values, elements)` for each batch and each of `values`, which
/// are outside subgraphs. A value whose first two axes are the mask's comes as [real tokens, ...], without the padding.
void tap_values(const Graph& graph, std::span<const ValueId> values, const BatchStream& batches,
                const TapOptions& options, FunctionRef<void(size_t, const TensorView&)> visit);

}  // namespace burnish
