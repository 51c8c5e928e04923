#pragma once

#include <cstdint>

#include "base/function_ref.h"
#include "ir/graph.h"

namespace burnish {

/// The bytes of all of the graph's constants.
int64_t weight_bytes(const Graph& graph);

/// Streams every weight, and fails, naming the first, when one holds a NaN or an infinity. `on_weight` is told the
/// share of the bytes that is done.
void check_weights_finite(const Graph& graph, FunctionRef<void(double done)> on_weight);

}  // namespace burnish
