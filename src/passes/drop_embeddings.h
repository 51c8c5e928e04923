#pragma once

#include "ir/graph.h"

namespace burnish {

/// An encoder that takes `hidden_states`, which is what enters its first layer, in place of all inputs but its `mask`.
/// Fails where no one value stands between those inputs and the layers.
Graph drop_embeddings(const Graph& graph, std::string_view mask);

}  // namespace burnish
