#pragma once

// A graph as the artifact's manifest spells it. Weights appear only as their numbers in the artifact's table.
#include "base/json.h"
#include "ir/graph.h"

namespace burnish {

/// The element type that an object names as its "dtype".
DType stored_dtype(const Json& document);

Json graph_to_json(const Graph& graph, FunctionRef<int64_t(const ConstantPtr&, const std::string& name)> number_weight);

/// Every node is checked as it is added. Throws Error, or Json's own exceptions for a document of the wrong form.
Graph graph_from_json(const Json& document, FunctionRef<Value(int64_t number)> weight);

}  // namespace burnish
