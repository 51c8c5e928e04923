#include "formats/onnx/names.h"

#include "base/error.h"

namespace burnish::onnx {

std::string NamePool::fresh(const std::string& hint) {
  std::string name = hint;
  while (!claim(name)) name = text("{}_{}", hint, ++taken_[hint]);
  return name;
}

Names::Names(const Graph& graph) : names_(graph.values.size()), homes_(graph.values.size()) {
  find_homes(graph.body);
  name_interface(graph);
  name_values(graph);
  name_nodes(graph);
}

std::string Names::of(const Node& node) const {
  const auto found = node_names_.find(&node);
  return found == node_names_.end() ? "" : found->second;
}

void Names::find_homes(const Block& block) {
  for (const Node& node : block.nodes) {
    for (const Block& inner : node.blocks) find_homes(inner);
    for (const ValueId output : node.outputs) {
      if (output != ValueId::kNone) homes_[index_of(output)] = &block;
    }
  }
}

void Names::name_interface(const Graph& graph) {
  const auto reserve = [&](const std::string& name) {
    if (name.empty()) fail("ONNX needs a name for every input and output");
    if (!values_.claim(name)) fail("two different inputs or outputs are named '{}'", name);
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

// Values that can have their own names take them first, so that no made-up name displaces one.
void Names::name_values(const Graph& graph) {
  for (const bool make_up : {false, true}) {
    const auto give_name = [&](ValueId value, const std::string& fallback) {
      if (value == ValueId::kNone || !names_[index_of(value)].empty()) return;
      const std::string& hint = graph[value].name;
      if (make_up) {
        names_[index_of(value)] = fresh(hint.empty() ? fallback : hint);
      } else if (!hint.empty() && values_.claim(hint)) {
        names_[index_of(value)] = hint;
      }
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
}

void Names::name_nodes(const Graph& graph) {
  NamePool pool;
  std::vector<std::pair<const Node*, std::string>> repeated;
  for_each_node(graph.body, [&](const Node& node) {
    const std::string hint = graph.origin ? node.scope : of(node.output());
    if (hint.empty()) return;
    if (pool.claim(hint)) {
      node_names_[&node] = hint;
    } else {
      repeated.emplace_back(&node, hint);
    }
  });
  for (const auto& [node, hint] : repeated) node_names_[node] = pool.fresh(hint);
}

}  // namespace burnish::onnx
