#pragma once

// Reading arithmetic by what it computes, whatever the order and grouping of its operands.
#include <array>
#include <optional>

#include "ir/rewriter.h"

namespace burnish::raising {

/// The number in a constant of one element.
std::optional<double> number_in(const Graph& graph, ValueId value);

/// Whether a constant holds nothing but `number`.
bool is_filled_with(const Graph& graph, ValueId value, double number);

/// Whether `value`, broadcast against `whole`, has one element for each index of `axis` and enlarges nothing.
bool varies_only_along(const TensorType& value, const TensorType& whole, int64_t axis);

/// `value`, which has one axis longer than 1, as a vector of the new graph.
ValueId as_vector(Rewriter& b, ValueId value);

/// coefficient * the product of each base to its exponent.
struct Product {
  struct Factor {
    ValueId base;
    double exponent;
  };

  double coefficient = 1;
  std::vector<Factor> factors;
};

/// Opens `node`, and each Mul, Div, Pow, Sqrt and Reciprocal before it that nothing else reads.
Product product_of(const Rewriter& b, const Node& node);
/// The same, from the producer of `value` if there is one.
Product product_of(const Rewriter& b, ValueId value);

/// Coefficients from the constant term up.
using Cubic = std::array<double, 4>;
std::optional<Cubic> cubic_in(const Rewriter& b, ValueId value, ValueId variable);

/// As near as constants that were written in `dtype` with five digits or more can be.
bool is_near(double value, double exact, DType dtype);

}  // namespace burnish::raising
