#pragma once

#include <string>

#include "ir/graph.h"

namespace burnish {

/// The graph in standard ONNX operators alone, ready for the writer. One from an ONNX file keeps the operators
/// that its own opsets have, and gains no others.
Graph lower_to_plain_onnx(const Graph& graph);

/// The graph with the fused operators of a target, such as "cpu", wherever its table allows that exact use, and in
/// standard operators elsewhere. Fails, listing the targets, when there is no such one.
Graph lower_for_target(const Graph& graph, const std::string& target);

}  // namespace burnish
