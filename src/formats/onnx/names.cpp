#include "formats/onnx/names.h"

#include <algorithm>

#include "base/error.h"

namespace burnish::onnx {

Names::Names(const Graph& graph) : names_(graph.values.size()) {
  name_interface(graph);
  const auto give_name = [&](ValueId value, const std::string& fallback) {
    if (value == ValueId::kNone || !names_[index_of(value)].empty()) return;
    names_[index_of(value)] = fresh(graph[value].name.empty() ? fallback : graph[value].name);
  };
  for (size_t index = 0; index < names_.size(); ++index) {
    if (graph.values[index].constant) give_name(static_cast<ValueId>(index), "constant");
  }
  for_each_node(graph.body, [&](const Node& node) {
    const std::string label = node.scope.empty() ? node.op : text("{}/{}", node.scope, node.op);
    for (const Block& block : node.blocks) {
      for (const ValueId input : block.inputs) give_name(input, text("{}/{}", label, block.name));
    }
    for (const ValueId output : node.outputs) give_name(output, label);
  });
}

void Names::name_interface(const Graph& graph) {
  const auto reserve = [&](const std::string& name) {
    if (name.empty()) fail("ONNX needs a name for every input and output");
    if (!taken_.try_emplace(name).second) fail("two different inputs or outputs are named '{}'", name);
  };
  for (const ValueId input : graph.body.inputs) reserve(names_[index_of(input)] = graph[input].name);
  for (size_t position = 0; position < graph.output_names.size(); ++position) {
    const ValueId output = graph.body.outputs[position];
    const std::string& wanted = graph.output_names[position];
    std::string& name = names_[index_of(output)];
    if (name.empty() || name != wanted) reserve(wanted);
    if (name.empty() && computes(graph.body, output)) name = wanted;
  }
}

std::string Names::fresh(const std::string& hint) {
  std::string name = hint;
  while (!taken_.try_emplace(name).second) name = text("{}_{}", hint, ++taken_[hint]);
  return name;
}

bool computes(const Block& block, ValueId value) {
  return std::ranges::any_of(block.nodes,
                             [&](const Node& node) { return std::ranges::count(node.outputs, value) > 0; });
}

}  // namespace burnish::onnx
