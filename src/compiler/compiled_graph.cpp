#include "compiler/compiled_graph.h"

#include <algorithm>

#include "compiler/cpu_lowering.h"
#include "compiler/planner.h"
#include "compiler/skip_padding.h"
#include "compiler/weight_layout.h"
#include "ir/operator.h"
#include "passes/decompose.h"
#include "passes/outputs.h"

namespace burnish {
namespace {

// ZeroPadding has no kernel, but tells `skip_padding` what its decomposition would hide.
bool keep_whole(const Graph& graph, const Node& node) { return node.is("ZeroPadding") || cpu_implements(graph, node); }

}  // namespace

CompiledGraph::CompiledGraph(const Graph& graph, Isa isa, bool fuse, ThreadPool& pool)
    : routines_(cpu::routines_for(isa)), fuse_(fuse) {
  const Graph supported =
      decompose(graph, [](const Graph& whole, const Node& node) { return keep_whole(whole, node); });
  for_each_node(supported.body, [&](const Node& node) {
    if (node.definition == nullptr || !node.definition->large()) make_cpu_kernel(supported, node, routines_);
  });
  graph_ = load_weights(supported, routines_.panel_width, pool);
}

CompiledGraph::Choice CompiledGraph::choose(std::span<const size_t> outputs, std::span<const TensorView> inputs) {
  Plans& plans = plans_for(outputs);
  if (plans.guard) {
    if (const auto rows = plans.guard->kept_rows(inputs[plans.guard->mask_input]))
      return {*plans.without_padding, *rows};
  }
  const std::scoped_lock lock(mutex_);
  if (!plans.dense) plans.dense = plan(select_outputs(graph_, outputs));
  return {*plans.dense, 0};
}

CompiledGraph::Plans& CompiledGraph::plans_for(std::span<const size_t> outputs) {
  const std::scoped_lock lock(mutex_);
  for (const auto& plans : plans_) {
    if (std::ranges::equal(plans->outputs, outputs)) return *plans;
  }
  auto plans = std::make_unique<Plans>(Plans{{outputs.begin(), outputs.end()}});
  if (const auto packed = fuse_ ? skip_padding(select_outputs(graph_, outputs)) : std::nullopt) {
    plans->guard = packed->guard;
    plans->without_padding = plan(packed->graph);
  }
  return *plans_.emplace_back(std::move(plans));
}

Plan CompiledGraph::plan(const Graph& graph) const {
  const Graph supported = decompose(graph, [](const Graph&, const Node& node) { return !node.is("ZeroPadding"); });
  return make_plan(lower_for_cpu(supported, routines_, fuse_),
                   [&](const Graph& lowered, const Node& node) { return make_cpu_kernel(lowered, node, routines_); });
}

}  // namespace burnish
