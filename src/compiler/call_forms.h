#pragma once

#include <algorithm>
#include <functional>

#include "base/brief_lock.h"
#include "compiler/usual_calls.h"

namespace burnish {

/// A graph from an ONNX file, simplified and raised.
Graph prepared_for_engine(const Graph& graph);

/// Any graph, as a `Compiled` for each kind of call. One from an ONNX file is prepared for its usual calls as it loads,
/// and again with nothing assumed on the first call that is not usual. Thread-safe.
template <class Compiled>
class CallForms {
 public:
  using Compile = std::function<std::unique_ptr<Compiled>(const Graph&)>;

  CallForms(const Graph& graph, bool prepares, Compile compile) : prepares_(prepares), compile_(std::move(compile)) {
    const auto is_optional = [&](ValueId input) { return graph[input].preset != nullptr; };
    if (!graph.origin && std::ranges::none_of(graph.body.inputs, is_optional)) {
      usual_ = compile_(graph);
      return;
    }
    graph_ = graph;
    SpecializedGraph specialized = specialize_for_usual_calls(graph);
    usual_call_ = std::move(specialized.call);
    usual_ = prepare_and_compile(specialized.graph);
  }

  Compiled& usual() const { return *usual_; }
  bool is_usual(std::span<const TensorView> inputs) const { return usual_call_.describes(inputs); }

  /// `inputs` are in the graph's order and fit its signature. One that was left out is absent, and may be filled in.
  Compiled& for_call(std::span<TensorView> inputs) {
    if (is_usual(inputs)) return *usual_;
    const General& form = general();
    for (size_t position = 0; position < inputs.size(); ++position) {
      if (!inputs[position].present()) inputs[position] = form.presets[position];
    }
    return *form.compiled;
  }

 private:
  struct General {
    std::unique_ptr<Compiled> compiled;
    std::vector<Tensor> presets;
  };

  std::unique_ptr<Compiled> prepare_and_compile(const Graph& graph) const {
    return compile_(prepares_ ? prepared_for_engine(graph) : graph);
  }

  const General& general() {
    if (const auto lock = brief_lock(); general_) return *general_;
    // Compiled with no lock held. Of first calls that overlap, one's work is kept.
    auto made = std::make_unique<General>(General{prepare_and_compile(graph_)});
    for (const ValueId input : graph_.body.inputs) {
      made->presets.push_back(graph_[input].preset ? graph_[input].preset->materialize() : Tensor());
    }
    const auto lock = brief_lock();
    if (!general_) general_ = std::move(made);
    return *general_;
  }

  Graph graph_;
  bool prepares_;
  Compile compile_;
  UsualCall usual_call_;
  std::unique_ptr<Compiled> usual_;
  std::unique_ptr<General> general_;  // Under `brief_lock`.
};

}  // namespace burnish
