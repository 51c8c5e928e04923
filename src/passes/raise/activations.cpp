// The GELUs and SiLU: x times a curve of x.
#include <algorithm>
#include <numbers>

#include "base/format.h"
#include "passes/raise/algebra.h"
#include "passes/raise/rules.h"

namespace burnish::raising {
namespace {

constexpr double kTanhSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;

/// height * (1 + function(...))
struct Step {
  const Node* function;
  double height;
};

std::optional<Step> match_step(const Raiser& b, ValueId value) {
  const Node* sum = b.usage().producer(value, "Add");
  for (size_t side = 0; sum != nullptr && side < 2; ++side) {
    const auto height = number_in(b.source(), sum->inputs[side]);
    const Product rest = product_of(b, sum->inputs[1 - side]);
    if (!height || rest.coefficient != *height || rest.factors.size() != 1 || rest.factors[0].exponent != 1) continue;
    const Node* function = b.usage().producer(rest.factors[0].base);
    if (function != nullptr && (function->is("Erf") || function->is("Tanh"))) return Step{function, *height};
  }
  return std::nullopt;
}

bool replace_scaled(Raiser& b, const Node& node, ValueId result, double factor) {
  b.replace(node, {factor == 1 ? result : b.op("Mul", {result, b.scalar(factor, b.type(result).dtype)})});
  return true;
}

bool raise_gelu(Raiser& b, const Node& node, ValueId x, const Step& step, double coefficient) {
  const auto argument = cubic_in(b, step.function->inputs[0], x);
  if (!argument) return false;
  const bool exact = step.function->is("Erf");
  const Cubic expected = exact ? Cubic{0, 1 / std::numbers::sqrt2} : Cubic{0, kTanhSlope, 0, kTanhSlope * 0.044715};
  const DType dtype = b.source().type(x).dtype;
  if (!std::ranges::equal(*argument, expected, [&](double given, double due) { return is_near(given, due, dtype); })) {
    return b.decline("Gelu", *step.function,
                     text("its argument is {:g} x + {:g} x^3, and GELU's is {:g} x + {:g} x^3", (*argument)[1],
                          (*argument)[3], expected[1], expected[3]));
  }
  const ValueId gelu = b.op("Gelu", {b.mapped(x)}, {{"approximate", exact ? "none" : "tanh"}});
  return replace_scaled(b, node, gelu, 2 * coefficient * step.height);
}

}  // namespace

// A product that still lacks its half is raised too, and then left unused by the one that has it.
bool raise_activation(Raiser& b, const Node& node) {
  if (!node.is("Mul") && !node.is("Div")) return false;
  const Product product = product_of(b, node);
  const auto is_plain = [](const Product::Factor& factor) { return factor.exponent == 1; };
  if (product.factors.size() != 2 || !std::ranges::all_of(product.factors, is_plain)) return false;
  const TensorType& result = b.source().type(node.output());
  for (const size_t side : {0, 1}) {
    const ValueId x = product.factors[side].base;
    const ValueId curve = product.factors[1 - side].base;
    if (!result.shape || b.source().type(x).shape != result.shape) continue;
    if (const auto step = match_step(b, curve)) return raise_gelu(b, node, x, *step, product.coefficient);
    const Node* sigmoid = b.usage().producer(curve, "Sigmoid");
    if (sigmoid != nullptr && sigmoid->inputs[0] == x && product.coefficient == 1) {
      return replace_scaled(b, node, b.op("Silu", {b.mapped(x)}), 1);
    }
  }
  return false;
}

}  // namespace burnish::raising
