#pragma once

#include "ir/graph.h"

namespace burnish {

/// Replaces each Transpose of a constant matrix by a constant. One that is also read as it is, such as a tied
/// embedding, keeps its Transpose, so that no weight is stored twice.
Graph fold_transposes(const Graph& graph);

}  // namespace burnish
