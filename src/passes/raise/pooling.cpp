// Pool: the mean or the maximum over the tokens that a mask leaves.
#include <algorithm>

#include "base/error.h"
#include "ir/ops/sequence.h"
#include "passes/raise/algebra.h"
#include "passes/raise/mask_meaning.h"
#include "passes/raise/rules.h"

namespace burnish::raising {
namespace {

constexpr ValueId kNone = ValueId::kNone;
using enum ScoreAxis;

// The tokens are read as keys, and the features as heads.
const ScoreAxes kTokenAxes = {kBatch, kKey, kHead};

bool has_rank(const Graph& graph, ValueId value, int64_t rank) {
  return graph.type(value).shape && graph.type(value).rank() == rank;
}

// What `node` reduces, if it does so over the tokens alone.
ValueId reduced_over_tokens(const Graph& graph, const Node* node) {
  if (node == nullptr || !graph.type(node->inputs[0]).shape) return kNone;
  const auto& axes = graph.type(node->input(1)).contents;
  const bool tokens = axes == Shape{1} || axes == Shape{1 - graph.type(node->inputs[0]).rank()};
  return tokens ? node->inputs[0] : kNone;
}

// What `value` is at least kLeastPoolWeight of.
ValueId floored(const Rewriter& b, ValueId value) {
  const auto is_floor = [&](ValueId bound) {
    return bound != kNone && number_in(b.source(), bound) == ops::kLeastPoolWeight;
  };
  if (const Node* clip = b.usage().producer(value, "Clip")) {
    return is_floor(clip->input(1)) && clip->input(2) == kNone ? clip->inputs[0] : kNone;
  }
  const Node* max = b.usage().producer(value, "Max");
  if (max == nullptr || max->inputs.size() != 2) return kNone;
  return is_floor(max->inputs[1]) ? max->inputs[0] : is_floor(max->inputs[0]) ? max->inputs[1] : kNone;
}

// Whether `value`, broadcast against [B, H], is the sum of each sequence's `weights`.
bool is_total_of(Rewriter& b, ValueId value, ValueId weights) {
  const Graph& graph = b.source();
  const ValueId summed = reduced_over_tokens(graph, b.usage().producer(value, "ReduceSum"));
  if (summed == kNone || !has_rank(graph, value, 2)) return false;
  return per_key_value(b, summed, has_rank(graph, summed, 3) ? kTokenAxes : ScoreAxes{kBatch, kKey}) == weights;
}

// `masked` makes what is reduced out of the tokens. Pool does not repeat them, as that may.
bool emit(Raiser& b, const Node& node, const Node& masked, ValueId tokens, ValueId weights, const char* mode) {
  const Graph& graph = b.source();
  if (!has_rank(graph, tokens, 3) || graph.type(tokens).dim(2) != graph.type(node.output()).dim(1)) return false;
  for (const int64_t axis : {0, 1}) {
    if (graph.type(tokens).dim(axis) == 1 && graph.type(masked.output()).dim(axis) != 1) return false;
  }
  if (graph.type(tokens).dim(0) == 1 && graph.type(node.output()).dim(0) != 1) return false;
  const ValueId pooled = b.op("Pool", {b.mapped(tokens), weights}, {{"mode", mode}});
  if (!b.type(pooled).shape) return false;
  b.replace(node, {pooled});
  return true;
}

bool raise_mean(Raiser& b, const Node& node) {
  const Graph& graph = b.source();
  const Node* product =
      b.usage().producer(reduced_over_tokens(graph, b.usage().producer(node.inputs[0], "ReduceSum")), "Mul");
  if (product == nullptr || !has_rank(graph, node.inputs[0], 2) || !has_rank(graph, product->output(), 3)) return false;
  const Node* root = b.usage().producer(node.inputs[1], "Sqrt");
  const ValueId total = floored(b, root != nullptr ? root->inputs[0] : node.inputs[1]);
  for (size_t side = 0; total != kNone && side < 2; ++side) {
    const ValueId weights = per_key_value(b, product->inputs[1 - side], kTokenAxes);
    if (weights != kNone && is_total_of(b, total, weights)) {
      return emit(b, node, *product, product->inputs[side], weights, root != nullptr ? "mean_sqrt" : "mean");
    }
  }
  return false;
}

bool raise_max(Raiser& b, const Node& node) {
  const Node* choice = b.usage().producer(reduced_over_tokens(b.source(), &node), "Where");
  for (size_t side = 1; choice != nullptr && has_rank(b.source(), choice->output(), 3) && side < 3; ++side) {
    if (number_in(b.source(), choice->inputs[3 - side]) != ops::kMaxPoolFloor) continue;
    const ValueId condition = per_key_value(b, choice->inputs[0], kTokenAxes);
    if (condition == kNone) return false;
    return emit(b, node, *choice, choice->inputs[side], side == 1 ? condition : b.op("Not", {condition}), "max");
  }
  return false;
}

}  // namespace

bool raise_pool(Raiser& b, const Node& node) {
  if ((!node.is("Div") && !node.is("ReduceMax")) || !has_rank(b.source(), node.output(), 2)) return false;
  try {
    return node.is("Div") ? raise_mean(b, node) : raise_max(b, node);
  } catch (const Error&) {
    return false;  // Too little is known about the mask.
  }
}

}  // namespace burnish::raising
