#include "flows/steps/opsets.h"

#include <algorithm>

#include "base/error.h"
#include "formats/onnx/forms.h"
#include "formats/onnx/standard.h"
#include "targets/lower.h"

namespace burnish::flows {

int64_t opset_of(const Graph& graph) {
  return graph.origin && graph.origin->opsets.contains("") ? graph.origin->opsets.at("") : 0;
}

Graph in_opset(Graph graph, int64_t opset) {
  const int64_t present = opset_of(graph);
  if (present == opset || present == 0) return graph;
  for_each_node(graph.body, [&](const Node& node) {
    if (node.definition != nullptr || !node.domain.empty()) return;
    if (!onnx::keeps_its_form(node.op, std::min(present, opset), std::max(present, opset))) {
      fail("{} is spelled otherwise in opset {}, and Burnish cannot convert it", node, opset);
    }
  });
  Origin origin = *graph.origin;
  origin.opsets[""] = opset;
  // An older opset is asked for on behalf of an older runtime, and the writer raises this for newer types.
  origin.ir_version =
      std::max(onnx::first_ir_version_with(opset), std::min(origin.ir_version, onnx::kIrVersionOfPresets));
  graph.origin = std::make_shared<const Origin>(std::move(origin));
  return lower_to_plain_onnx(graph);
}

}  // namespace burnish::flows
