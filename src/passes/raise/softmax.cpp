#include "passes/raise/rules.h"

namespace burnish::raising {
namespace {

// The axis of a reduction that keeps its axes, if it has exactly one.
std::optional<int64_t> sole_axis(const Graph& graph, const Node* reduction) {
  if (reduction == nullptr || reduction->attributes.integer("keepdims") == 0) return std::nullopt;
  const TensorType& data = graph.type(reduction->inputs[0]);
  const auto& axes = graph.type(reduction->input(1)).contents;
  const auto axis = axes && axes->size() == 1 ? axes->front().value() : std::nullopt;
  if (!axis || !data.shape || *axis < -data.rank() || *axis >= data.rank()) return std::nullopt;
  return normalize_axis(*axis, data.rank());
}

}  // namespace

// With s = x - max(x): exp(s) / sum(exp(s)), and s - log(sum(exp(s))). Spelled out, the latter rounds a small result to
// 0.
bool raise_softmax(Raiser& b, const Node& node) {
  if (!node.is("Sub") && !node.is("Div")) return false;
  const Usage& usage = b.usage();
  const Node* logarithm = node.is("Sub") ? usage.producer(node.inputs[1], "Log") : nullptr;
  if (node.is("Sub") && logarithm == nullptr) return false;
  const Node* sum = usage.producer(logarithm != nullptr ? logarithm->inputs[0] : node.inputs[1], "ReduceSum");
  const Node* power = sum != nullptr ? usage.producer(sum->inputs[0], "Exp") : nullptr;
  if (power == nullptr || node.inputs[0] != (node.is("Sub") ? power->inputs[0] : power->output())) return false;
  const Node* shift = usage.producer(power->inputs[0], "Sub");
  const Node* largest = shift != nullptr ? usage.producer(shift->inputs[1], "ReduceMax") : nullptr;
  const auto axis = sole_axis(b.source(), largest);
  if (!axis || axis != sole_axis(b.source(), sum) || largest->inputs[0] != shift->inputs[0]) return false;
  b.replace(node, {b.op(node.is("Sub") ? "LogSoftmax" : "Softmax", {b.mapped(shift->inputs[0])}, {{"axis", *axis}})});
  return true;
}

}  // namespace burnish::raising
