// LayerNorm and RMSNorm: (x - mean?) * (mean of squares + epsilon)^-1/2 * scale + shift.
#include <algorithm>

#include "base/format.h"
#include "ir/ops/normalization.h"
#include "passes/raise/algebra.h"
#include "passes/raise/rules.h"

namespace burnish::raising {
namespace {

constexpr ValueId kNone = ValueId::kNone;

struct Norm {
  ValueId x;
  /// The mean of the squares, and the mean that was taken off first, if one was.
  const Node* variance;
  const Node* mean = nullptr;
  ValueId epsilon = kNone;
  ValueId scale = kNone;
  ValueId shift = kNone;

  std::string_view name() const { return mean != nullptr ? "LayerNorm" : "RMSNorm"; }
};

/// The axes of a mean, counted from the end and sorted. Absent when they are not known.
std::optional<Integers> axes_of(const Graph& graph, const Node& mean) {
  const TensorType& data = graph.type(mean.inputs[0]);
  if (!data.shape || !graph.type(mean.output()).shape) return std::nullopt;
  if (mean.input(1) != kNone && !graph.constant(mean.input(1))) return std::nullopt;
  Integers axes = mean.input(1) != kNone ? graph.type(mean.inputs[1]).numbers() : Integers();
  const auto* no_op = std::get_if<int64_t>(mean.attributes.find("noop_with_empty_axes"));
  const bool all = axes.empty() && (no_op == nullptr || *no_op == 0);
  for (int64_t axis = 0; all && axis < data.rank(); ++axis) axes.push_back(axis);
  for (int64_t& axis : axes) axis = normalize_axis(axis, data.rank()) - data.rank();
  std::ranges::sort(axes);
  return axes;
}

// `spread` is variance + epsilon, or the variance alone.
std::optional<Norm> match_spread(const Raiser& b, ValueId centred, ValueId spread) {
  Norm norm{centred, b.usage().producer(spread, "ReduceMean")};
  const Node* sum = b.usage().producer(spread, "Add");
  for (size_t side = 0; sum != nullptr && norm.variance == nullptr && side < 2; ++side) {
    norm.variance = b.usage().producer(sum->inputs[side], "ReduceMean");
    norm.epsilon = sum->inputs[1 - side];
  }
  if (norm.variance == nullptr) return std::nullopt;
  const Product squares = product_of(b, norm.variance->inputs[0]);
  if (squares.coefficient != 1 || squares.factors.size() != 1) return std::nullopt;
  if (squares.factors[0].base != centred || squares.factors[0].exponent != 2) return std::nullopt;
  if (const Node* difference = b.usage().producer(centred, "Sub")) {
    const Node* mean = b.usage().producer(difference->inputs[1], "ReduceMean");
    if (mean != nullptr && mean->inputs[0] == difference->inputs[0]) {
      norm.x = difference->inputs[0];
      norm.mean = mean;
    }
  }
  return norm;
}

std::optional<Norm> match_product(const Raiser& b, const Node& node) {
  if (!node.is("Mul") && !node.is("Div")) return std::nullopt;
  Product product = product_of(b, node);
  auto& factors = product.factors;
  const auto root = std::ranges::find(factors, -0.5, &Product::Factor::exponent);
  if (product.coefficient != 1 || root == factors.end() || factors.size() > 3) return std::nullopt;
  const ValueId spread = root->base;
  factors.erase(root);
  if (std::ranges::any_of(factors, [](const Product::Factor& factor) { return factor.exponent != 1; })) {
    return std::nullopt;
  }
  for (size_t place = 0; place < factors.size(); ++place) {
    auto norm = match_spread(b, factors[place].base, spread);
    if (!norm) continue;
    if (factors.size() == 2) norm->scale = factors[1 - place].base;
    return norm;
  }
  return std::nullopt;
}

std::optional<Norm> match(const Raiser& b, const Node& node) {
  if (!node.is("Add")) return match_product(b, node);
  for (const size_t side : {0, 1}) {
    const Node* before = b.usage().producer(node.inputs[side]);
    if (before == nullptr || b.usage().sole_producer(node.inputs[side], before->op) == nullptr) continue;
    auto norm = match_product(b, *before);
    if (!norm || norm->mean == nullptr) continue;
    norm->shift = node.inputs[1 - side];
    return norm;
  }
  return std::nullopt;
}

/// Empty when there is none.
std::string objection_to(const Graph& graph, const Norm& norm) {
  const auto axes = axes_of(graph, *norm.variance);
  if (!axes) return "the axes of its mean are not known";
  if (norm.mean != nullptr && axes_of(graph, *norm.mean) != axes)
    return "its mean and variance are over different axes";
  for (const Node* mean : {norm.mean, norm.variance}) {
    if (mean != nullptr && mean->attributes.integer("keepdims") == 0) return "its mean does not keep its axes";
  }
  const TensorType& x = graph.type(norm.x);
  for (int64_t back = 1; back <= std::max<int64_t>(std::ssize(*axes), 1); ++back) {
    if (axes->empty() || axes->end()[-back] != -back)
      return text("it is over the axes [{}], not the last", join(*axes));
    if (x.dim(-back).value().value_or(0) == 0) return "the size of its axis is not fixed";
  }
  if (norm.epsilon != kNone && !number_in(graph, norm.epsilon)) return "its epsilon is not one constant";
  if (norm.epsilon != kNone && x.dtype == DType::kFloat64) return "its epsilon is a float64";
  return "";
}

// A parameter has exactly the normalized axes, after any of size 1.
bool fits(const TensorType& parameter, const TensorType& x, int64_t axes) {
  if (!parameter.shape || parameter.rank() < axes || parameter.rank() > x.rank()) return false;
  const auto normalized = std::span(x.dims()).last(axes);
  return std::ranges::equal(std::span(parameter.dims()).last(axes), normalized) &&
         element_count(parameter.dims()) == element_count(normalized);
}

ValueId build(Raiser& b, const Norm& norm, int64_t axes) {
  const TensorType& type = b.source().type(norm.x);
  const int64_t width = *element_count(std::span(type.dims()).last(axes)).value();
  const auto parameter = [&](ValueId given, double otherwise) {
    return given != kNone ? as_vector(b, given) : ops::filled(b, width, otherwise, type.dtype);
  };
  const auto reshaped = [&](ValueId value, std::span<const Dim> last) {
    Integers target(type.rank() - axes, 0);
    for (const Dim& size : last) target.push_back(*size.value());
    return axes == 1 ? value : b.op("Reshape", {value, b.integers(target)});
  };
  Values inputs = {reshaped(b.mapped(norm.x), Shape{width}), parameter(norm.scale, 1)};
  if (norm.mean != nullptr) inputs.push_back(parameter(norm.shift, 0));
  const auto epsilon = static_cast<float>(number_in(b.source(), norm.epsilon).value_or(0));
  return reshaped(b.op(norm.name(), inputs, {{"epsilon", epsilon}}), std::span(type.dims()).last(axes));
}

}  // namespace

// A norm is raised without its scale and shift first, and that one is left unused by the one that takes them in.
bool raise_row_norm(Raiser& b, const Node& node) {
  const auto norm = match(b, node);
  if (!norm) return false;
  const Graph& graph = b.source();
  if (std::string reason = objection_to(graph, *norm); !reason.empty()) {
    return b.decline(norm->name(), *norm->variance, std::move(reason));
  }
  const int64_t axes = std::ssize(*axes_of(graph, *norm->variance));
  const TensorType& x = graph.type(norm->x);
  for (const ValueId parameter : {norm->scale, norm->shift}) {
    if (parameter != kNone && !fits(graph.type(parameter), x, axes)) return false;
  }
  if (graph.type(node.output()).shape != x.shape) return false;
  b.replace(node, {build(b, *norm, axes)});
  return true;
}

}  // namespace burnish::raising
