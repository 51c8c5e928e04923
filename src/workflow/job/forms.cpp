#include "workflow/job/forms.h"

#include "compiler/usual_calls.h"
#include "passes/simplify.h"
#include "targets/lower.h"
#include "targets/refused.h"

namespace burnish {

Graph Forms::of(Form form) {
  switch (form) {
    case Form::kPlainOnnx: return decompose_refused(lower_to_plain_onnx(graph_), target_);
    case Form::kSimplifiedOnnx: return decompose_refused(lower_to_plain_onnx(simplified()), target_);
    case Form::kFusedOnnx: return lower_for_target(raised(), target_);
    case Form::kEngine: break;
  }
  return raised();
}

const Graph& Forms::simplified() {
  if (!simplified_) simplified_ = simplify(graph_);
  return *simplified_;
}

const Graph& Forms::raised() {
  if (!graph_.origin) return graph_;
  if (!raised_) raised_ = raise_operators(simplified());
  return *raised_;
}

Graph raised_for_usual_calls(const Graph& graph, RaiseReport* report) {
  return raise_operators(simplify(specialize_for_usual_calls(graph).graph), report);
}

int64_t node_count(const Graph& graph) {
  int64_t count = 0;
  for_each_node(graph.body, [&](const Node&) { ++count; });
  return count;
}

}  // namespace burnish
