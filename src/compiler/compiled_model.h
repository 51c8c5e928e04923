#pragma once

#include "compiler/call_forms.h"
#include "compiler/compiled_graph.h"

namespace burnish {

/// Any graph, compiled for the CPU. Thread-safe.
class CompiledModel : public CallForms<CompiledGraph> {
 public:
  CompiledModel(const Graph& graph, Isa isa, bool fuse, ThreadPool& pool)
      : CallForms(graph, fuse,
                  [=, &pool](const Graph& form) { return std::make_unique<CompiledGraph>(form, isa, fuse, pool); }) {}

  /// `inputs` are as for `for_call`.
  CompiledGraph::Choice choose(std::span<const size_t> outputs, std::span<TensorView> inputs) {
    return for_call(inputs).choose(outputs, inputs);
  }

  /// For the calls that are usual. Null unless the graph is a decoder whose caches can be kept in place.
  const DecodingPlan* decoding_plan() const { return usual().decoding_plan(); }
};

}  // namespace burnish
