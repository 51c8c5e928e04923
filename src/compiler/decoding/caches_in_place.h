#pragma once

#include <optional>

#include "ir/graph.h"
#include "runtime/decoding_plan.h"

namespace burnish {

struct DecodingGraph {
  Graph graph;
  CacheInputs inputs;
};

/// The graph of a DecodingPlan. Absent unless each cache goes through a DecoderAttention, from an input of which
/// nothing else reads more than the shape, to an output that nothing reads.
std::optional<DecodingGraph> keep_caches_in_place(const Graph& graph);

}  // namespace burnish
