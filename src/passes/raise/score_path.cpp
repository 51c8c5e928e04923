#include "passes/raise/score_path.h"

#include <algorithm>

#include "base/error.h"
#include "passes/raise/algebra.h"
#include "passes/raise/cuts.h"

namespace burnish::raising {
namespace {

using Kind = ScoreStep::Kind;

// On either side of the Softmax.
constexpr size_t kMostNodes = 48;

/// The nodes from the nearest `op` before `value` to its producer, through element-wise nodes and views. Empty if there
/// is no such way.
std::vector<const Node*> way_back(const Rewriter& b, ValueId value, std::string_view op) {
  const Graph& graph = b.source();
  size_t visited = 0;
  std::vector<const Node*> way;
  const auto search = [&](const auto& again, ValueId from) -> bool {
    const Node* node = b.usage().producer(from);
    if (node == nullptr || node->definition == nullptr || !is_floating(graph.type(from).dtype)) return false;
    if (++visited > kMostNodes) return false;
    bool found = node->is(op);
    if (!found && (is_view(*node) || node->definition->kind == Operator::Kind::kElementwise)) {
      Values inputs = node->inputs;
      std::ranges::stable_partition(inputs, [&](ValueId input) { return b.usage().producer(input, op) != nullptr; });
      found = std::ranges::any_of(inputs, [&](ValueId input) { return again(again, input); });
    }
    if (found) way.push_back(node);
    return found;
  };
  search(search, value);
  return way;
}

bool is_nan_guard(const Rewriter& b, const Node& node, ValueId weights) {
  const Node* test = node.is("Where") ? b.usage().sole_producer(node.inputs[0], "IsNaN") : nullptr;
  return test != nullptr && test->inputs[0] == weights && node.inputs[2] == weights &&
         number_in(b.source(), node.inputs[1]) == 0;
}

ScoreStep step_of(const Graph& graph, const Node& node, ValueId scores) {
  const Shape& shape = graph.type(scores).dims();
  const size_t side = std::ranges::find(node.inputs, scores) - node.inputs.begin();
  if (node.is("Where")) {
    return {side == 1 ? Kind::kReplaceUnless : Kind::kReplaceIf, shape, 1, node.inputs[0], node.inputs[3 - side]};
  }
  if (node.is("Add")) return {Kind::kAdd, shape, 1, node.inputs[1 - side]};
  if (node.is("Sub") && side == 0) return {Kind::kSubtract, shape, 1, node.inputs[1]};
  if (!node.is("Mul") && !(node.is("Div") && side == 0)) fail("the scores pass through {} before the Softmax", node.op);
  const auto number = number_in(graph, node.inputs[1 - side]);
  if (!number) fail("the scores are scaled by something other than one constant number");
  return {Kind::kScale, shape, node.is("Mul") ? *number : 1 / *number};
}

// A size that is a symbol is checked as the model runs.
void expect_same_scores(const Node& node, const Shape& before, const Shape& after) {
  const auto stays = [](const Dim& from, const Dim& to) {
    return from == to || (from != 1 && !to.value()) || !from.value();
  };
  if (!is_view(node)) {
    if (!std::ranges::equal(before, after, stays)) fail("{} broadcasts the scores to a larger shape", node.op);
    return;
  }
  const auto matches = [](const Dim& from, const Dim& to) {
    return broadcasts_into(from, to) ? from != 1 || to == 1 : !to.value() && broadcasts_into(to, from);
  };
  if (after.size() < 2 || !std::equal(before.end() - 2, before.end(), after.end() - 2, matches)) {
    fail("{} mixes the queries' or the keys' axis of the scores with another", node.op);
  }
}

}  // namespace

const Node* softmax_before(const Rewriter& b, const Node& mixing) {
  const std::vector<const Node*> way = way_back(b, mixing.inputs[0], "Softmax");
  return way.empty() || way_back(b, way[0]->inputs[0], "MatMul").empty() ? nullptr : way[0];
}

ScorePath trace_scores(const Rewriter& b, const Node& mixing, const Node& softmax) {
  const Graph& graph = b.source();
  std::vector<const Node*> way = way_back(b, softmax.inputs[0], "MatMul");
  std::ranges::copy(way_back(b, mixing.inputs[0], "Softmax"), std::back_inserter(way));
  way.push_back(&mixing);
  const auto has_matrices = [&](ValueId value) { return graph.type(value).shape && graph.type(value).rank() >= 2; };
  if (!std::ranges::all_of(way, has_matrices, &Node::output) || !std::ranges::all_of(way[0]->inputs, has_matrices)) {
    fail("the shape of the scores is not known");
  }
  const int64_t rank = graph.type(softmax.output()).rank();
  if (normalize_axis(softmax.attributes.integer("axis"), rank) != rank - 1) fail("the Softmax is not over the keys");
  const DType dtype = graph.type(way[0]->output()).dtype;
  ScorePath path{way[0]};
  bool normalized = false;
  for (size_t next = 1; next < way.size(); ++next) {
    const Node& node = *way[next];
    const ValueId scores = way[next - 1]->output();
    const bool guards = normalized && is_nan_guard(b, node, scores);
    if (b.usage().use_count(scores) != (guards ? 2 : 1)) {
      fail("its {} are also read by something else", normalized ? "weights" : "scores");
    }
    path.shapes.push_back(graph.type(scores).dims());
    if (&node == &mixing) break;
    expect_same_scores(node, path.shapes.back(), graph.type(node.output()).dims());
    path.guarded = path.guarded || guards;
    normalized = normalized || &node == &softmax;
    // A Softmax in a wider type is what Attention computes anyway.
    const bool widens = node.is("Cast") && bit_width(graph.type(node.output()).dtype) >= bit_width(dtype);
    if (guards || widens || is_view(node) || &node == &softmax) continue;
    if (normalized) fail("the weights pass through {} after the Softmax", node.op);
    if (graph.type(scores).dtype != dtype) fail("the scores are masked or scaled in another element type");
    path.steps.push_back(step_of(graph, node, scores));
  }
  if (graph.type(mixing.output()).dtype != dtype) fail("the values have another element type than the keys");
  return path;
}

}  // namespace burnish::raising
