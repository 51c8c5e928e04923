#include "passes/raise/algebra.h"

#include <algorithm>
#include <cmath>

namespace burnish::raising {
namespace {

// No pattern is deeper, and a limit keeps the work linear on long chains.
constexpr int kMaxDepth = 6;

bool open_product(const Rewriter& b, const Node& node, double exponent, int depth, Product& product);

void add_factor(const Rewriter& b, ValueId value, double exponent, int depth, Product& product) {
  if (const auto number = number_in(b.source(), value)) {
    product.coefficient *= std::pow(*number, exponent);
    return;
  }
  // Under a root the signs of the factors would matter.
  const Node* producer = b.usage().producer(value);
  const bool opens = producer != nullptr && depth < kMaxDepth && exponent == std::floor(exponent) &&
                     b.usage().sole_producer(value, producer->op) != nullptr;
  if (opens && open_product(b, *producer, exponent, depth + 1, product)) return;
  const auto same = std::ranges::find(product.factors, value, &Product::Factor::base);
  if (same != product.factors.end() && same->exponent * exponent > 0 && exponent == std::floor(exponent)) {
    same->exponent += exponent;
  } else {
    product.factors.push_back({value, exponent});
  }
}

bool open_product(const Rewriter& b, const Node& node, double exponent, int depth, Product& product) {
  if (!is_floating(b.source().type(node.output()).dtype)) return false;
  if (node.is("Mul") || node.is("Div")) {
    add_factor(b, node.inputs[0], exponent, depth, product);
    add_factor(b, node.inputs[1], node.is("Mul") ? exponent : -exponent, depth, product);
    return true;
  }
  std::optional<double> power;
  if (node.is("Sqrt")) power = 0.5;
  if (node.is("Reciprocal")) power = -1;
  if (node.is("Pow")) power = number_in(b.source(), node.inputs[1]);
  // sqrt(x) squared is not x where x is negative.
  if (!power || (*power != std::floor(*power) && std::abs(exponent) != 1)) return false;
  add_factor(b, node.inputs[0], exponent * *power, depth, product);
  return true;
}

std::optional<Cubic> multiply(const std::optional<Cubic>& a, const std::optional<Cubic>& b) {
  if (!a || !b) return std::nullopt;
  Cubic product{};
  for (size_t i = 0; i < a->size(); ++i) {
    for (size_t j = 0; j < b->size(); ++j) {
      if ((*a)[i] == 0 || (*b)[j] == 0) continue;
      if (i + j >= product.size()) return std::nullopt;
      product[i + j] += (*a)[i] * (*b)[j];
    }
  }
  return product;
}

std::optional<Cubic> cubic_in(const Rewriter& b, ValueId value, ValueId variable, int depth) {
  if (value == variable) return Cubic{0, 1};
  if (const auto number = number_in(b.source(), value)) return Cubic{*number};
  const Node* node = b.usage().producer(value);
  if (node == nullptr || depth > kMaxDepth || node->inputs.size() != 2) return std::nullopt;
  if (!node->is("Add") && !node->is("Mul") && !node->is("Div") && !node->is("Pow")) return std::nullopt;
  const auto left = cubic_in(b, node->inputs[0], variable, depth + 1);
  if (!left) return std::nullopt;
  if (node->is("Div") || node->is("Pow")) {
    const auto number = number_in(b.source(), node->inputs[1]);
    if (!number) return std::nullopt;
    if (node->is("Div")) return multiply(left, Cubic{1 / *number});
    return number == 2 ? multiply(left, left) : number == 3 ? multiply(left, multiply(left, left)) : std::nullopt;
  }
  auto right = cubic_in(b, node->inputs[1], variable, depth + 1);
  if (node->is("Mul") || !right) return multiply(left, right);
  for (size_t i = 0; i < right->size(); ++i) (*right)[i] += (*left)[i];
  return right;
}

}  // namespace

std::optional<double> number_in(const Graph& graph, ValueId value) {
  const ConstantPtr constant = graph.constant(value);
  if (!constant || constant->shape().count() != 1 || !is_real(constant->dtype()) || is_packed(constant->dtype())) {
    return std::nullopt;
  }
  return constant->materialize().real_at(0);
}

bool is_filled_with(const Graph& graph, ValueId value, double number) {
  const ConstantPtr constant = graph.constant(value);
  if (!constant) return false;
  const Tensor wide = Tensor::cast_of(constant->materialize(), DType::kFloat64);
  return std::ranges::all_of(wide.elements<double>(), [&](double element) { return element == number; });
}

bool varies_only_along(const TensorType& value, const TensorType& whole, int64_t axis) {
  if (!value.shape || !whole.shape || value.dtype != whole.dtype || value.rank() > whole.rank()) return false;
  const int64_t own_axis = normalize_axis(axis, whole.rank()) - (whole.rank() - value.rank());
  return own_axis >= 0 && whole.dim(axis).value() && value.dim(own_axis) == whole.dim(axis) &&
         element_count(value.dims()) == whole.dim(axis);
}

ValueId as_vector(Rewriter& b, ValueId value) {
  if (b.source().type(value).rank() == 1) return b.mapped(value);
  return b.op("Reshape", {b.mapped(value), b.integers({-1})});
}

Product product_of(const Rewriter& b, const Node& node) {
  Product product;
  if (!open_product(b, node, 1, 0, product)) product.factors.push_back({node.output(), 1});
  return product;
}

Product product_of(const Rewriter& b, ValueId value) {
  const Node* producer = b.usage().producer(value);
  return producer != nullptr && producer->outputs.size() == 1 ? product_of(b, *producer) : Product{1, {{value, 1}}};
}

std::optional<Cubic> cubic_in(const Rewriter& b, ValueId value, ValueId variable) {
  return cubic_in(b, value, variable, 0);
}

bool is_near(double value, double exact, DType dtype) {
  const double tolerance = dtype == DType::kBFloat16 ? 0x1p-7 : dtype == DType::kFloat16 ? 0x1p-10 : 1e-5;
  return std::abs(value - exact) <= tolerance * std::abs(exact);
}

}  // namespace burnish::raising
