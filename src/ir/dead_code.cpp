#include "ir/dead_code.h"

#include <algorithm>

namespace burnish {
namespace {

void sweep(Block& block, std::vector<bool>& live) {
  const auto mark = [&](const Values& values) {
    for (const ValueId value : values) {
      if (value != ValueId::kNone) live[index_of(value)] = true;
    }
  };
  const auto dead = [&](const Node& node) {
    return std::ranges::none_of(node.outputs,
                                [&](ValueId output) { return output != ValueId::kNone && live[index_of(output)]; });
  };
  mark(block.outputs);
  for (auto node = block.nodes.rbegin(); node != block.nodes.rend(); ++node) {
    if (dead(*node)) continue;
    mark(node->inputs);
    for (Block& inner : node->blocks) sweep(inner, live);
  }
  std::erase_if(block.nodes, dead);
}

}  // namespace

void remove_dead_code(Graph& graph) {
  std::vector<bool> live(graph.values.size());
  sweep(graph.body, live);
  for (size_t index = 0; index < live.size(); ++index) {
    if (!live[index] && graph.values[index].constant) graph.values[index] = {};
  }
}

}  // namespace burnish
