#pragma once

#include <memory>
#include <span>
#include <vector>

#include "compiler/compiled_graph.h"
#include "compiler/usual_calls.h"

namespace burnish {

/// Any graph, compiled for the CPU. One from an ONNX file is simplified and raised for its usual calls as it loads,
/// and again with nothing assumed on the first call that is not usual. Thread-safe.
class CompiledModel {
 public:
  CompiledModel(const Graph& graph, Isa isa, bool fuse, ThreadPool& pool);

  /// `inputs` are in the graph's order and fit its signature. One that was left out is absent, and may be filled in.
  CompiledGraph::Choice choose(std::span<const size_t> outputs, std::span<TensorView> inputs);

  /// For the calls that are usual. Null unless the graph is a decoder whose caches can be kept in place.
  const DecodingPlan* decoding_plan() { return usual_->decoding_plan(); }
  bool is_usual(std::span<const TensorView> inputs) const { return usual_call_.describes(inputs); }

 private:
  struct General {
    CompiledGraph compiled;
    std::vector<Tensor> presets;
  };

  Graph prepared(const Graph& graph) const;
  General& general();

  Graph graph_;
  Isa isa_;
  bool fuse_;
  ThreadPool& pool_;
  UsualCall usual_call_;
  std::unique_ptr<CompiledGraph> usual_;
  std::unique_ptr<General> general_;  // Under `brief_lock`.
};

}  // namespace burnish
