#pragma once

#include "ir/graph.h"

namespace burnish {

/// Keeps in fp16 each DecoderAttention's cache whose keys come from a QuantizedLinear of integers, which has already
/// rounded them more. Beside such weights, an fp32 cache would be much of what each token reads.
Graph with_narrow_caches(const Graph& graph);

}  // namespace burnish
