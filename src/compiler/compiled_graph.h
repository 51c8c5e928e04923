#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/cpu.h"
#include "ir/graph.h"
#include "runtime/decoding_plan.h"
#include "runtime/padding_guard.h"

namespace burnish {

/// A graph compiled for the CPU. Each set of requested outputs gets its own plans, on first use. Thread-safe.
class CompiledGraph {
 public:
  /// The plan that one call runs.
  struct Choice {
    const Plan& plan;
    int64_t kept_rows;
  };

  /// Loads the weights, and fails when the engine lacks an operator. Without `fuse`, every operator runs on its own
  /// and computes every row.
  CompiledGraph(const Graph& graph, Isa isa, bool fuse, ThreadPool& pool);

  /// `inputs` are in the graph's order and fit its signature.
  Choice choose(std::span<const size_t> outputs, std::span<const TensorView> inputs);

  /// Made on first use. Null unless the graph is a decoder whose caches can be kept in place.
  const DecodingPlan* decoding_plan();

 private:
  /// A plan for a set of outputs: the dense one, or the fastest, which may hold only under a guard.
  struct Entry {
    std::vector<size_t> outputs;
    bool dense;
    std::optional<PaddingGuard> guard;
    Plan plan;
  };

  const Entry& entry_for(std::span<const size_t> outputs, bool dense);
  Plan plan(const Graph& graph) const;

  Isa isa_;
  bool fuse_;
  Graph graph_;
  std::vector<std::unique_ptr<const Entry>> entries_;  // Under `brief_lock`.
  std::unique_ptr<const DecodingPlan> decoding_;       // The same.
};

}  // namespace burnish
