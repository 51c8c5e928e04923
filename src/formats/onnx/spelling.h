#pragma once

#include <string>

#include "ir/graph.h"

namespace burnish::onnx {

struct SpelledGraph {
  /// Each node has ONNX's domain, name, inputs and attributes, so it is fit only to be written.
  Graph graph;
  int64_t opset;
  /// The node that needs this opset, where that is later than the one asked for.
  std::string cause;
};

/// Spells `graph` for the first opset from `opset` on that can say all of it. Its foreign nodes are of `opset`, and it
/// fails when one of them would mean something else in the later one.
SpelledGraph spell(const Graph& graph, int64_t opset);

}  // namespace burnish::onnx
