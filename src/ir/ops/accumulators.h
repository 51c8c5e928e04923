#pragma once

// Running results, for reductions and cumulative operators. Each is made from the element type, takes elements with
// `add`, and gives the `result` for a count of them.
#include <cmath>
#include <limits>

#include "ir/ops/map.h"

namespace burnish::ops::accumulators {

template <class Wide>
struct Sum {
  Wide total = 0;
  explicit Sum(DType /*dtype*/) {}
  void add(Wide x) { total = plus(total, x); }
  Wide result(int64_t /*count*/) const { return total; }
};

template <class Wide>
struct Mean : Sum<Wide> {
  using Sum<Wide>::Sum;
  Wide result(int64_t count) const { return this->total / static_cast<Wide>(std::max<int64_t>(count, 1)); }
};

template <class Wide>
struct SumOfMagnitudes : Sum<Wide> {
  using Sum<Wide>::Sum;
  void add(Wide x) { Sum<Wide>::add(magnitude(x)); }
};

template <class Wide>
struct SumOfSquares : Sum<Wide> {
  using Sum<Wide>::Sum;
  void add(Wide x) { Sum<Wide>::add(times(x, x)); }
};

template <class Wide>
struct Product {
  Wide product = 1;
  explicit Product(DType /*dtype*/) {}
  void add(Wide x) { product = times(product, x); }
  Wide result(int64_t /*count*/) const { return product; }
};

template <class Wide>
struct Largest {
  Wide largest;
  explicit Largest(DType dtype) : largest(limits_of<Wide>(dtype).first) {}
  void add(Wide x) { largest = larger(largest, x); }
  Wide result(int64_t /*count*/) const { return largest; }
};

template <class Wide>
struct Smallest {
  Wide smallest;
  explicit Smallest(DType dtype) : smallest(limits_of<Wide>(dtype).second) {}
  void add(Wide x) { smallest = smaller(smallest, x); }
  Wide result(int64_t /*count*/) const { return smallest; }
};

struct Length {
  double squares = 0;
  explicit Length(DType /*dtype*/) {}
  void add(double x) { squares += x * x; }
  double result(int64_t /*count*/) const { return std::sqrt(squares); }
};

struct LogOfSum {
  double total = 0;
  explicit LogOfSum(DType /*dtype*/) {}
  void add(double x) { total += x; }
  double result(int64_t /*count*/) const { return std::log(total); }
};

/// The sum is kept relative to the largest element so far, so that it cannot overflow.
struct LogOfSumOfExponentials {
  double largest = -std::numeric_limits<double>::infinity();
  double sum = 0;
  explicit LogOfSumOfExponentials(DType /*dtype*/) {}
  void add(double x) {
    if (x > largest) {
      sum = sum * std::exp(largest - x) + 1;
      largest = x;
    } else {
      sum += x == largest ? 1 : std::exp(x - largest);  // Infinities cannot be subtracted.
    }
  }
  double result(int64_t /*count*/) const { return largest + std::log(sum); }
};

}  // namespace burnish::ops::accumulators
