#include "ir/graph.h"

#include <set>

#include "base/format.h"
#include "ir/operator.h"

namespace burnish {
namespace {

std::string list_values(const Graph& graph, const Values& values, bool with_types) {
  std::vector<std::string> items;
  for (const ValueId value : values) {
    if (value == ValueId::kNone) {
      items.emplace_back("_");
    } else if (with_types || graph[value].constant) {
      const TensorType& type = graph.type(value);
      items.push_back(text("%{}: {}{}", index_of(value), type, type.contents ? text("={}", *type.contents) : ""));
    } else {
      items.push_back(text("%{}", index_of(value)));
    }
  }
  return join(items);
}

// The numbers and texts that differ from the operator's defaults.
std::string list_attributes(const Node& node) {
  std::string line;
  for (const auto& [name, value] : node.attributes) {
    if (node.definition != nullptr && *node.definition->attributes.find(name) == value) continue;
    if (const auto* one = std::get_if<int64_t>(&value)) line += text(" {}={}", name, *one);
    if (const auto* one = std::get_if<float>(&value)) line += text(" {}={}", name, *one);
    if (const auto* one = std::get_if<std::string>(&value)) line += text(" {}={}", name, *one);
    if (const auto* many = std::get_if<Integers>(&value)) line += text(" {}=[{}]", name, join(*many));
  }
  return line;
}

std::string list_block(const Graph& graph, const Block& block, const std::string& indent) {
  std::string lines = text("{}{}({}):\n", indent, block.name, list_values(graph, block.inputs, true));
  for (const Node& node : block.nodes) {
    lines += text("{}  {} = {}({}){}\n", indent, list_values(graph, node.outputs, true), node.op,
                  list_values(graph, node.inputs, false), list_attributes(node));
    for (const Block& inner : node.blocks) lines += list_block(graph, inner, indent + "    ");
  }
  return lines + text("{}  return {}\n", indent, list_values(graph, block.outputs, false));
}

}  // namespace

const TensorType& Graph::type(ValueId value) const {
  static const TensorType kAbsent;
  return value == ValueId::kNone ? kAbsent : (*this)[value].type;
}

ConstantPtr Graph::constant(ValueId value) const { return value == ValueId::kNone ? nullptr : (*this)[value].constant; }

void for_each_node(const Block& block, FunctionRef<void(const Node&)> visit) {
  for (const Node& node : block.nodes) {
    for (const Block& inner : node.blocks) for_each_node(inner, visit);
    visit(node);
  }
}

void for_each_use(const Node& node, FunctionRef<void(ValueId)> visit) {
  for (const ValueId input : node.inputs) {
    if (input != ValueId::kNone) visit(input);
  }
  for (const Block& block : node.blocks) {
    for (const Node& inner : block.nodes) for_each_use(inner, visit);
    for (const ValueId output : block.outputs) visit(output);
  }
}

Values captured_by(const Block& block) {
  std::set<ValueId> seen(block.inputs.begin(), block.inputs.end());
  for_each_node(block, [&](const Node& node) {
    seen.insert(node.outputs.begin(), node.outputs.end());
    for (const Block& inner : node.blocks) seen.insert(inner.inputs.begin(), inner.inputs.end());
  });
  Values captured;
  const auto note = [&](ValueId value) {
    if (seen.insert(value).second) captured.push_back(value);
  };
  for (const Node& node : block.nodes) for_each_use(node, note);
  for (const ValueId output : block.outputs) note(output);
  return captured;
}

std::string to_string(const Node& node) { return node.scope.empty() ? node.op : text("{} in {}", node.op, node.scope); }

std::string to_string(const Graph& graph) { return list_block(graph, graph.body, ""); }

}  // namespace burnish
