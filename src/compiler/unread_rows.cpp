#include "compiler/unread_rows.h"

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "ir/ops/attention.h"
#include "ir/ops/quantized_linear.h"
#include "ir/rewriter.h"

namespace burnish {
namespace {

constexpr int64_t kRank = 3;

bool has_rows(const TensorType& type) { return type.shape && type.rank() == kRank; }

// The position that a node takes from each sequence, if that is what it does.
std::optional<int64_t> picked_position(const Graph& graph, const Node& node) {
  if (!node.is("Gather") || !has_rows(graph.type(node.inputs[0]))) return std::nullopt;
  const int64_t axis = node.attributes.integer("axis");
  const TensorType& index = graph.type(node.inputs[1]);
  if ((axis != 1 && axis != 1 - kRank) || !index.contents || index.contents->size() != 1) return std::nullopt;
  return index.contents->front().value();
}

// Whether each row of the output depends on this input only through its same row.
bool feeds_rows(const Graph& graph, const Node& node, size_t input) {
  const TensorType& type = graph.type(node.inputs[input]);
  if (node.definition->kind != Operator::Kind::kElementwise) return input == 0;
  return has_rows(type) && type.dim(1) == graph.type(node.output()).dim(1);
}

bool is_rowwise(const Graph& graph, const Node& node) {
  if (node.definition == nullptr || node.outputs.size() != 1 || !has_rows(graph.type(node.output()))) return false;
  if (ops::is_linear(node) || node.is("LayerNorm") || node.is("RMSNorm") || node.is("CachedAttention")) return true;
  if (node.is("Attention")) {
    return ops::is_bidirectional_over_rows(graph, node) && node.input(ops::kDistanceBias) == ValueId::kNone;
  }
  if (node.definition->kind != Operator::Kind::kElementwise) return false;
  for (size_t input = 0; input < node.inputs.size(); ++input) {
    const TensorType& type = graph.type(node.inputs[input]);
    const bool same_for_all = !type.present() || (type.shape && (type.rank() < 2 || type.dim(-2) == 1));
    if (!same_for_all && !feeds_rows(graph, node, input)) return false;
  }
  return true;
}

/// The values that can be made at one position alone, and that position.
std::unordered_map<ValueId, int64_t> find_narrow_values(const Graph& graph) {
  std::unordered_map<ValueId, std::optional<int64_t>> needed;  // No position means all of them.
  const auto need = [&](ValueId value, std::optional<int64_t> position) {
    if (auto [known, added] = needed.try_emplace(value, position); known->second != position) known->second.reset();
  };
  for (const ValueId output : graph.body.outputs) need(output, std::nullopt);
  std::unordered_map<ValueId, int64_t> narrow;
  for (auto node = graph.body.nodes.rbegin(); node != graph.body.nodes.rend(); ++node) {
    auto position = is_rowwise(graph, *node) ? needed[node->output()] : std::nullopt;
    if (node->is("CachedAttention") && position != -1) position.reset();  // It can only tell where its last query is.
    if (position) {
      narrow[node->output()] = *position;
      for (size_t input = 0; input < node->inputs.size(); ++input) {
        need(node->inputs[input], feeds_rows(graph, *node, input) ? position : std::nullopt);
      }
    } else {
      const auto picked = picked_position(graph, *node);
      for_each_use(*node, [&](ValueId value) { need(value, value == node->input(0) ? picked : std::nullopt); });
    }
  }
  return narrow;
}

}  // namespace

Graph skip_unread_rows(const Graph& graph) {
  const auto narrow = find_narrow_values(graph);
  if (narrow.empty()) return graph;
  return rewrite(graph, [&](Rewriter& b, const Node& node) {
    if (picked_position(graph, node) && narrow.contains(node.inputs[0])) {
      const ValueId row = b.mapped(node.inputs[0]);
      b.replace(node, {graph.type(node.inputs[1]).rank() == 0 ? b.select(row, 1, 0) : row});
      return true;
    }
    const auto position = node.outputs.empty() ? narrow.end() : narrow.find(node.output());
    if (position == narrow.end()) return false;
    Values inputs = b.mapped(node.inputs);
    for (size_t input = 0; input < inputs.size(); ++input) {
      if (!feeds_rows(graph, node, input) || narrow.contains(node.inputs[input])) continue;
      inputs[input] = b.op("Gather", {inputs[input], b.integers({position->second})}, {{"axis", 1}});
    }
    b.replace(node, b.node(*node.definition, inputs, node.attributes));
    return true;
  });
}

}  // namespace burnish
