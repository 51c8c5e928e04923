#include "flows/steps/node_names.h"

#include <algorithm>

namespace burnish::flows {
namespace {

// "/encoder/layer.0/output/dense/MatMul" is in "encoder.layer.0.output.dense".
std::string module_in_name(std::string_view name) {
  if (!name.contains('/')) return "";
  std::string module(name.substr(0, name.rfind('/')));
  std::ranges::replace(module, '/', '.');
  return module.starts_with('.') ? module.substr(1) : module;
}

}  // namespace

std::string module_of(const Graph& graph, const Node& node) {
  for (const ValueId input : node.inputs) {
    if (!graph.constant(input)) continue;
    const std::string& name = graph[input].name;
    for (const std::string_view suffix : {".weight", ".bias"}) {
      if (name.contains(suffix)) return name.substr(0, name.rfind(suffix));
    }
  }
  return module_in_name(node.scope);
}

bool is_module(std::string_view module, std::string_view name) {
  const auto ends = [](std::string_view whole, std::string_view end) { return whole.ends_with(text(".{}", end)); };
  return !module.empty() && !name.empty() && (module == name || ends(module, name) || ends(name, module));
}

std::vector<std::string> own_node_names(const Graph& graph, const Field& list, std::vector<std::string>& warnings) {
  std::vector<std::string> names;
  for (const std::string& name : list.strings()) {
    const size_t before = names.size();
    if (std::ranges::count(graph.body.nodes, name, &Node::scope) > 0) names.push_back(name);
    const std::string op = name.substr(name.rfind('/') + 1);
    const auto does_it = [&](const Node& node) {
      const bool multiplies =
          (op.starts_with("MatMul") || op.starts_with("Gemm")) && (node.is("MatMul") || node.is("Gemm"));
      return (multiplies || op.starts_with(node.op)) && is_module(module_of(graph, node), module_in_name(name));
    };
    for (const Node& node : names.size() == before ? std::span(graph.body.nodes) : std::span<const Node>()) {
      if (does_it(node)) names.push_back(node.scope);
    }
    if (names.size() == before)
      warnings.push_back(text("{}: the model has no node '{}'", list.path().substr(list.path().rfind('.') + 1), name));
  }
  return names;
}

}  // namespace burnish::flows
