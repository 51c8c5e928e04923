#include "passes/masks.h"

#include <algorithm>

#include "base/error.h"
#include "ir/evaluator.h"
#include "ir/ops/attention.h"

namespace burnish {
namespace {

// Masks are made in a few steps. What takes more is something else, such as a model's hidden state.
constexpr int kMostSteps = 32;

bool keeps_the_start(const Graph& graph, const Node& slice) {
  const auto all_are = [&](size_t input, int64_t wanted) {
    const auto& contents = graph.type(slice.input(input)).contents;
    return contents && std::ranges::all_of(*contents, [&](const Dim& element) { return element == wanted; });
  };
  return all_are(1, 0) && (slice.input(4) == ValueId::kNone || all_are(4, 1));
}

/// Evaluates a value at a place where the one input behind it holds `element`.
struct MaskFunction {
  const Graph& graph;
  const Usage& usage;
  double element;
  ValueId input = ValueId::kNone;
  int steps = 0;

  std::optional<double> at(ValueId value) {
    if (value == ValueId::kNone) return 0;
    if (const ConstantPtr constant = graph.constant(value)) {
      const bool scalar = constant->shape().count() == 1 && constant->shape().rank() <= 2 && is_real(constant->dtype());
      return scalar ? std::optional(constant->materialize().real_at(0)) : std::nullopt;
    }
    const Node* node = usage.producer(value);
    if (node == nullptr) {
      if (input != ValueId::kNone && input != value) return std::nullopt;
      input = value;
      return element;
    }
    if (++steps > kMostSteps) return std::nullopt;
    if (node->is("Slice") && keeps_the_start(graph, *node)) return at(node->inputs[0]);
    if (node->definition == nullptr || node->definition->kind != Operator::Kind::kElementwise) return std::nullopt;
    std::vector<double> operands;
    for (const ValueId operand : node->inputs) {
      const auto known = at(operand);
      if (!known) return std::nullopt;
      operands.push_back(*known);
    }
    return evaluate_element(graph, *node, operands);
  }
};

}  // namespace

ValueId mask_of(const Node& node) {
  return node.is("Attention") ? node.input(ops::kKeyMask) : node.is("Pool") ? node.input(1) : ValueId::kNone;
}

ValueId mask_behind(const Graph& graph, const Usage& usage, ValueId value) {
  if (value == ValueId::kNone) return value;
  MaskFunction padding{graph, usage, 0};
  MaskFunction real{graph, usage, 1};
  if (padding.at(value) != 0 || real.at(value) != 1) return ValueId::kNone;
  const TensorType& type = graph.type(real.input);
  const bool is_input = std::ranges::count(graph.body.inputs, real.input) > 0;
  // Token ids would pass too, as in `ids != 0`, but a look-up reads them.
  const auto looks_up = [&](const Node* reader) {
    return (reader->is("Gather") || reader->is("GatherQuantized")) && reader->inputs[1] == real.input;
  };
  if (!is_input || !type.shape || type.rank() != 2) return ValueId::kNone;
  return value != real.input && std::ranges::any_of(usage.readers(real.input), looks_up) ? ValueId::kNone : real.input;
}

std::optional<double> evaluate_element(const Graph& graph, const Node& node, std::span<const double> elements) {
  if (node.definition == nullptr || node.definition->kind != Operator::Kind::kElementwise) return std::nullopt;
  if (node.outputs.size() != 1) return std::nullopt;
  try {
    std::vector<Tensor> operands(node.definition->padded_input_count(elements.size()));
    for (size_t input = 0; input < elements.size(); ++input) {
      double element = elements[input];
      const TensorType& type = graph.type(node.inputs[input]);
      if (type.present()) operands[input] = Tensor::cast_of({DType::kFloat64, {}, &element}, type.dtype);
    }
    return evaluate(node, std::move(operands)).front().real_at(0);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace burnish
