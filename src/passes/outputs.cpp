#include "passes/outputs.h"

#include <algorithm>

#include "ir/dead_code.h"
#include "ir/rewriter.h"
#include "passes/masks.h"

namespace burnish {
namespace {

// For each value, whether it has a row for every token. Fixed sizes can agree by chance, so the axis is also followed
// from the inputs, through the nodes that do not reduce it.
std::vector<bool> follow_token_axis(const Graph& graph) {
  std::vector<bool> per_token(graph.values.size());
  const ValueId mask = find_padding_mask(graph);
  if (mask == ValueId::kNone) return per_token;
  // In a graph from a file, the tokens' axes are not proved to be the mask's, though its readers need them to be.
  std::vector<Shape> token_axes = {graph.type(mask).dims()};
  const Usage usage(graph);
  for (const Node& node : graph.body.nodes) {
    if (mask_behind(graph, usage, mask_of(node)) != mask) continue;
    const TensorType& tokens = graph.type(node.inputs[node.is("Pool") ? 0 : 1]);
    if (!tokens.shape || tokens.rank() < 3) continue;
    const Shape axes = {tokens.dim(0), tokens.dim(-2)};
    if (std::ranges::count(token_axes, axes) == 0) token_axes.push_back(axes);
  }
  const auto fits = [&](ValueId value) {
    const TensorType& type = graph.type(value);
    const auto follows = [&](const Shape& axes, int64_t axis) {
      const Dim& size = type.dim(axis);
      return size == axes[axis] || (!size.value() && !axes[axis].value() && broadcasts_into(axes[axis], size));
    };
    return type.shape && type.rank() >= 2 &&
           std::ranges::any_of(token_axes, [&](const Shape& axes) { return follows(axes, 0) && follows(axes, 1); });
  };
  for (const ValueId input : graph.body.inputs) per_token[index_of(input)] = fits(input);
  for (const Node& node : graph.body.nodes) {
    bool reads_tokens = false;
    for_each_use(node, [&](ValueId value) { reads_tokens = reads_tokens || per_token[index_of(value)]; });
    const TensorType& data = graph.type(node.input(0));
    const bool picks_token =
        node.is("Gather") && data.shape &&
        (node.attributes.integer("axis") == 1 || node.attributes.integer("axis") == 1 - data.rank());
    for (const ValueId output : node.outputs) {
      if (!fits(output)) continue;
      per_token[index_of(output)] =
          !graph.type(mask).dim(1).value() || (reads_tokens && !picks_token && !node.is("Pool"));
    }
  }
  for (size_t index = 0; index < per_token.size(); ++index) {
    if (!is_floating(graph.values[index].type.dtype)) per_token[index] = false;
  }
  return per_token;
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
  const Usage usage(graph);
  for (const Node& node : graph.body.nodes) {
    const ValueId used = mask_behind(graph, usage, mask_of(node));
    if (used == mask || used == ValueId::kNone) continue;
    if (mask != ValueId::kNone) return ValueId::kNone;
    mask = used;
  }
  return mask;
}

std::vector<std::string> per_token_outputs(const Graph& graph) {
  const std::vector<bool> per_token = follow_token_axis(graph);
  std::vector<std::string> names;
  for (size_t position = 0; position < graph.output_names.size(); ++position) {
    if (per_token[index_of(graph.body.outputs[position])]) names.push_back(graph.output_names[position]);
  }
  return names;
}

Graph zero_padded_outputs(const Graph& graph) {
  const ValueId mask = find_padding_mask(graph);
  const std::vector<bool> per_token = follow_token_axis(graph);
  Rewriter rewriter(graph);
  rewriter.apply(graph.body, [](Rewriter&, const Node&) { return false; });
  rewriter.set_scope("");
  for (size_t position = 0; position < graph.output_names.size(); ++position) {
    const ValueId output = graph.body.outputs[position];
    ValueId result = rewriter.mapped(output);
    if (per_token[index_of(output)]) result = rewriter.op("ZeroPadding", {result, rewriter.mapped(mask)});
    rewriter.output(graph.output_names[position], result);
  }
  return rewriter.finish();
}

}  // namespace burnish
