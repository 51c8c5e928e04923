// Linear: a product with a constant matrix, and the bias after it.
#include <algorithm>

#include "passes/raise/algebra.h"
#include "passes/raise/rules.h"

namespace burnish::raising {
namespace {

constexpr ValueId kNone = ValueId::kNone;

struct Linear {
  ValueId x;
  ValueId matrix;
  /// Whether the matrix is [K, N], as MatMul has it.
  bool by_column;
  ValueId bias = kNone;
};

std::optional<Linear> match_product(const Raiser& b, const Node& node) {
  const Graph& graph = b.source();
  const TensorType& result = graph.type(node.output());
  if (!result.shape || !is_floating(result.dtype) || !graph.type(node.inputs[0]).shape) return std::nullopt;
  Linear linear{node.inputs[0], node.inputs[1], true};
  if (node.is("Gemm")) {
    const Attributes& settings = node.attributes;
    linear.by_column = settings.integer("transB") == 0;
    linear.bias = node.input(2);
    if (settings.integer("transA") != 0 || settings.real("alpha") != 1) return std::nullopt;
    if (linear.bias != kNone &&
        (settings.real("beta") != 1 || !varies_only_along(graph.type(linear.bias), result, -1))) {
      return std::nullopt;
    }
  }
  // A matrix that is also an embedding table is still behind its Transpose.
  const Node* turn = b.usage().producer(linear.matrix, "Transpose");
  if (turn != nullptr && turn->attributes.integers("perm") != Integers{0, 1}) {
    linear.matrix = turn->inputs[0];
    linear.by_column = !linear.by_column;
  }
  const ConstantPtr matrix = graph.constant(linear.matrix);
  if (!matrix || matrix->shape().rank() != 2 || graph.type(linear.x).rank() < 2) return std::nullopt;
  return linear;
}

bool same_rows(const TensorType& a, const TensorType& b) {
  return a.shape && b.shape && a.rank() >= 2 && a.rank() == b.rank() &&
         std::equal(a.dims().begin(), a.dims().end() - 1, b.dims().begin());
}

/// `before` is how many of Reshape and Add may still come between the product and this node.
std::optional<Linear> match(const Raiser& b, const Node& node, int before) {
  if (node.is("MatMul") || node.is("Gemm")) return match_product(b, node);
  if (before == 0 || (!node.is("Add") && !node.is("Reshape"))) return std::nullopt;
  const Graph& graph = b.source();
  for (size_t side = 0; side < (node.is("Add") ? 2U : 1U); ++side) {
    const ValueId operand = node.inputs[side];
    const Node* producer = b.usage().producer(operand);
    if (producer == nullptr || b.usage().sole_producer(operand, producer->op) == nullptr) continue;
    auto linear = match(b, *producer, before - 1);
    if (!linear) continue;
    if (node.is("Add")) {
      if (linear->bias != kNone || !varies_only_along(graph.type(node.inputs[1 - side]), graph.type(operand), -1))
        continue;
      linear->bias = node.inputs[1 - side];
      return linear;
    }
    // Gemm takes only matrices, so exporters merge the leading axes before it and part them again after it.
    const Node* merge = b.usage().producer(linear->x);
    if (merge == nullptr || (!merge->is("Reshape") && !merge->is("Flatten"))) continue;
    const TensorType& whole = graph.type(merge->inputs[0]);
    const TensorType& result = graph.type(node.output());
    if (!same_rows(whole, result) || whole.dim(-1) != graph.type(linear->x).dim(-1)) continue;
    if (result.dim(-1) != graph.type(operand).dim(-1)) continue;
    linear->x = merge->inputs[0];
    return linear;
  }
  return std::nullopt;
}

}  // namespace

// A product is raised on its own first, and that one is left unused by the one that takes in its bias.
bool raise_linear(Raiser& b, const Node& node) {
  const auto linear = match(b, node, 2);
  if (!linear) return false;
  const ValueId weight = linear->by_column ? b.transposed(linear->matrix) : b.mapped(linear->matrix);
  const ValueId bias = linear->bias == kNone ? kNone : as_vector(b, linear->bias);
  b.replace(node, {b.op("Linear", {b.mapped(linear->x), weight, bias})});
  return true;
}

}  // namespace burnish::raising
