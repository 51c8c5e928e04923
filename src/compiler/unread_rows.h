#pragma once

#include "ir/graph.h"

namespace burnish {

/// Where the outputs read only one position of a value shaped [batch, sequence, ...], as a classifier does, computes
/// only that position of it, and of whatever else nothing more is needed of. This holds for every call.
Graph skip_unread_rows(const Graph& graph);

}  // namespace burnish
