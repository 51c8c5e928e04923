#pragma once

#include "ir/graph.h"

namespace burnish {

/// Whether equal inputs may give other outputs.
bool has_randomness(const Graph& graph);

/// Replaces what each random operator draws by stored values. They depend on an element's position alone, so any two
/// forms of a model get the same ones, at whatever shapes a call gives them.
Graph settle_randomness(const Graph& graph);

}  // namespace burnish
