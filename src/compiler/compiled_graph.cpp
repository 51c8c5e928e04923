#include "compiler/compiled_graph.h"

#include <algorithm>

#include "base/brief_lock.h"
#include "base/error.h"
#include "compiler/cpu_kernels.h"
#include "compiler/cpu_lowering.h"
#include "compiler/decoding/attention.h"
#include "compiler/decoding/caches_in_place.h"
#include "compiler/elementwise_fusion.h"
#include "compiler/image/lowering.h"
#include "compiler/math_lowering.h"
#include "compiler/planner.h"
#include "compiler/quantized/lowering.h"
#include "compiler/skip_padding.h"
#include "compiler/split_linears.h"
#include "compiler/unread_rows.h"
#include "compiler/weight_layout.h"
#include "ir/operator.h"
#include "passes/decompose.h"
#include "passes/fold_transposes.h"
#include "passes/outputs.h"
#include "passes/widen_floats.h"

namespace burnish {
namespace {

// ZeroPadding has no kernel, but tells `skip_padding` what its decomposition would hide.
bool keep_whole(const Graph& graph, const Node& node) {
  return node.is("ZeroPadding") || cpu_implements(graph, node) || has_cached_attention_kernel(graph, node);
}

}  // namespace

CompiledGraph::CompiledGraph(const Graph& graph, Isa isa, bool fuse, ThreadPool& pool) : isa_(isa), fuse_(fuse) {
  for_each_node(graph.body, [](const Node& node) {
    if (node.definition == nullptr) fail("the engine does not implement the operator {}", node);
  });
  const Graph supported = fold_transposes(lower_quantized(decompose(widen_floats(graph), &keep_whole)));
  graph_ = load_weights(lower_images(supported, isa, fuse), cpu::routines_for(isa).panel_width, pool);
}

CompiledGraph::Choice CompiledGraph::choose(std::span<const size_t> outputs, std::span<const TensorView> inputs) {
  const Entry& fastest = entry_for(outputs, !fuse_);
  if (!fastest.guard) return {fastest.plan, 0};
  if (const auto rows = fastest.guard->kept_rows(inputs[fastest.guard->mask_input])) return {fastest.plan, *rows};
  return {entry_for(outputs, true).plan, 0};
}

const DecodingPlan* CompiledGraph::decoding_plan() {
  if (const auto lock = brief_lock(); decoding_) return decoding_.get();
  std::optional<DecodingGraph> kept = keep_caches_in_place(graph_);
  if (!kept) return nullptr;
  auto made = std::make_unique<const DecodingPlan>(
      DecodingPlan{plan(fuse_ ? skip_unread_rows(kept->graph) : kept->graph), std::move(kept->inputs)});
  const auto lock = brief_lock();
  if (!decoding_) decoding_ = std::move(made);
  return decoding_.get();
}

const CompiledGraph::Entry& CompiledGraph::entry_for(std::span<const size_t> outputs, bool dense) {
  {
    const auto lock = brief_lock();
    for (const auto& entry : entries_) {
      if (entry->dense == dense && std::ranges::equal(entry->outputs, outputs)) return *entry;
    }
  }
  // Planned with no lock held. First calls that overlap each add an entry, of which later calls use one.
  const Graph needed = select_outputs(graph_, outputs);
  const auto packed = dense ? std::nullopt : skip_padding(needed);
  auto entry = std::make_unique<const Entry>(Entry{{outputs.begin(), outputs.end()},
                                                   dense,
                                                   packed ? std::optional(packed->guard) : std::nullopt,
                                                   plan(packed  ? packed->graph
                                                        : fuse_ ? skip_unread_rows(needed)
                                                                : needed)});
  const auto lock = brief_lock();
  return *entries_.emplace_back(std::move(entry));
}

Plan CompiledGraph::plan(const Graph& graph) const {
  const Graph supported =
      lower_decoder_attention(decompose(graph, [](const Graph&, const Node& node) { return !node.is("ZeroPadding"); }));
  const Graph split = fuse_ ? split_linears(supported) : supported;
  const Graph lowered = fuse_elementwise(lower_for_cpu(lower_math(split), isa_, fuse_), fuse_);
  return make_plan(lowered, [&](const Graph& whole, const Node& node) { return make_cpu_kernel(whole, node, isa_); });
}

}  // namespace burnish
