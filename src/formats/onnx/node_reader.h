#pragma once

#include <optional>

#include "ir/builder.h"

namespace burnish::onnx {

/// Adds a node, given as a file of that opset spells it, in its operator's one form. Only the number of its outputs
/// counts. Absent when it must be foreign: Burnish lacks the operator or this use of it, or could not write it back.
std::optional<Values> add_known_node(Builder& builder, const Node& spelled, int64_t opset);

/// The types of a subgraph's inputs. They follow from a Loop's or Scan's operands; `declared` serves for the rest.
Types types_of_block_inputs(const Graph& graph, const Node& node, Types declared);

}  // namespace burnish::onnx
