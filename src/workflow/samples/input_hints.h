#pragma once

#include "workflow/calls/batch.h"

namespace burnish {

/// The signature to make up inputs by: the inputs that a call must give, with a name for each free size. Where `graph`
/// is not null and comes from an ONNX file, it adds what the file does not declare: the tables that integers index,
/// the sizes that weights fix, and how long a mask is beside a cache. These are guesses, and limit no real call.
Signature signature_for_samples(Signature signature, const Graph* graph);

/// With numbers for the sizes of its inputs, and for all that follows from them. `signature` is the one for samples.
Graph at_sizes(Graph graph, const Signature& signature, const DimSizes& sizes);

/// What `count_flops` counts of the call with these inputs.
double flops_of_call(const Graph& graph, const Batch& inputs);

}  // namespace burnish
