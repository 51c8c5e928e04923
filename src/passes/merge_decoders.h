#pragma once

#include <string_view>

#include "ir/graph.h"

namespace burnish {

/// A boolean of shape [1].
constexpr std::string_view kUseCacheBranch = "use_cache_branch";

/// Optimum's merged decoder: an If on `kUseCacheBranch` that runs `with_past`, or else `first_step`. It has the inputs
/// of both and the outputs of `first_step`; one that `with_past` lacks, such as an encoder's cache, has no rows in that
/// branch. Equal weights become one. Both graphs must be lowered already, since a decomposition may take a size from
/// any input, and the other branch's inputs are dummies. Fails when the two do not fit together.
Graph merge_decoders(Graph first_step, Graph with_past);

}  // namespace burnish
