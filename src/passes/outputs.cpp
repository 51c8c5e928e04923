#include "passes/outputs.h"

#include <algorithm>

#include "ir/dead_code.h"
#include "ir/rewriter.h"

namespace burnish {
namespace {

bool is_per_token(const Graph& graph, ValueId value, ValueId mask) {
  const TensorType& type = graph.type(value);
  return mask != ValueId::kNone && is_floating(type.dtype) && type.shape && type.rank() >= 2 &&
         type.dim(0) == graph.type(mask).dim(0) && type.dim(1) == graph.type(mask).dim(1);
}

}  // namespace

Graph select_outputs(Graph graph, std::span<const size_t> positions) {
  Values outputs;
  std::vector<std::string> names;
  for (const size_t position : positions) {
    outputs.push_back(graph.body.outputs.at(position));
    names.push_back(graph.output_names[position]);
  }
  graph.body.outputs = std::move(outputs);
  graph.output_names = std::move(names);
  remove_dead_code(graph);
  return graph;
}

ValueId find_padding_mask(const Graph& graph) {
  ValueId mask = ValueId::kNone;
  for (const Node& node : graph.body.nodes) {
    const ValueId used = node.is("Attention") ? node.input(3) : node.is("Pool") ? node.input(1) : ValueId::kNone;
    if (used == mask || std::ranges::count(graph.body.inputs, used) == 0) continue;
    if (mask != ValueId::kNone) return ValueId::kNone;
    mask = used;
  }
  return mask;
}

std::vector<std::string> per_token_outputs(const Graph& graph) {
  const ValueId mask = find_padding_mask(graph);
  std::vector<std::string> names;
  for (size_t position = 0; position < graph.output_names.size(); ++position) {
    if (is_per_token(graph, graph.body.outputs[position], mask)) names.push_back(graph.output_names[position]);
  }
  return names;
}

Graph zero_padded_outputs(const Graph& graph) {
  const ValueId mask = find_padding_mask(graph);
  Rewriter rewriter(graph);
  rewriter.apply(graph.body, [](Rewriter&, const Node&) { return false; });
  rewriter.set_scope("");
  for (size_t position = 0; position < graph.output_names.size(); ++position) {
    const ValueId output = graph.body.outputs[position];
    ValueId result = rewriter.mapped(output);
    if (is_per_token(graph, output, mask)) result = rewriter.op("ZeroPadding", {result, rewriter.mapped(mask)});
    rewriter.output(graph.output_names[position], result);
  }
  return rewriter.finish();
}

}  // namespace burnish
