#pragma once

// Before opset 13, Softmax, LogSoftmax and Hardmax ran over all axes from `axis` on, as if they were one. The graph
// says that with three nodes: Flatten, the operator, and a Reshape back.
#include "ir/builder.h"

namespace burnish::onnx {

bool is_flat_softmax(const Node& node, int64_t opset);

/// Adds the three nodes for a node as its file spells it. Fails where the builder does.
ValueId add_flat_softmax(Builder& builder, const Node& node);

/// Puts one node, which has no definition, in place of each such Reshape. What it read may be left dead.
void restore_flat_softmaxes(Graph& graph, int64_t opset);

}  // namespace burnish::onnx
