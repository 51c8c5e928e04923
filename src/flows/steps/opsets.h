#pragma once

#include "ir/graph.h"

namespace burnish::flows {

/// A graph from an ONNX file, for another version of the standard operators. The writer still raises one that is too
/// old for some node. Fails on a node that Burnish does not know, and that the version would change.
Graph in_opset(Graph graph, int64_t opset);

/// Zero where it imports none.
int64_t opset_of(const Graph& graph);

}  // namespace burnish::flows
