#pragma once

#include "ir/graph.h"

namespace burnish {

/// Finds DecoderAttention again in a raised graph that was written from its decomposition, so that the caches of
/// Burnish's own exports can stay in place. Rotary stays apart, and a soft cap or a distance bias is not recognized.
Graph raise_decoder_attention(Graph graph);

}  // namespace burnish
