#include "compiler/compiled_model.h"

#include <algorithm>

#include "base/brief_lock.h"
#include "compiler/decoding/decomposed_attention.h"
#include "passes/raise.h"
#include "passes/simplify.h"

namespace burnish {

CompiledModel::CompiledModel(const Graph& graph, Isa isa, bool fuse, ThreadPool& pool)
    : isa_(isa), fuse_(fuse), pool_(pool) {
  const auto is_optional = [&](ValueId input) { return graph[input].preset != nullptr; };
  if (!graph.origin && std::ranges::none_of(graph.body.inputs, is_optional)) {
    usual_ = std::make_unique<CompiledGraph>(graph, isa, fuse, pool);
    return;
  }
  graph_ = graph;
  SpecializedGraph specialized = specialize_for_usual_calls(graph);
  usual_call_ = std::move(specialized.call);
  usual_ = std::make_unique<CompiledGraph>(prepared(specialized.graph), isa, fuse, pool);
}

CompiledGraph::Choice CompiledModel::choose(std::span<const size_t> outputs, std::span<TensorView> inputs) {
  if (is_usual(inputs)) return usual_->choose(outputs, inputs);
  General& form = general();
  for (size_t position = 0; position < inputs.size(); ++position) {
    if (!inputs[position].present()) inputs[position] = form.presets[position];
  }
  return form.compiled.choose(outputs, inputs);
}

Graph CompiledModel::prepared(const Graph& graph) const {
  return fuse_ ? raise_decoder_attention(raise_operators(simplify(graph))) : graph;
}

CompiledModel::General& CompiledModel::general() {
  if (const auto lock = brief_lock(); general_) return *general_;
  // Compiled with no lock held. Of first calls that overlap, one's work is kept.
  auto made = std::make_unique<General>(General{{prepared(graph_), isa_, fuse_, pool_}});
  for (const ValueId input : graph_.body.inputs) {
    made->presets.push_back(graph_[input].preset ? graph_[input].preset->materialize() : Tensor());
  }
  const auto lock = brief_lock();
  if (!general_) general_ = std::move(made);
  return *general_;
}

}  // namespace burnish
