#include <cmath>

#include "ir/ops/families.h"
#include "ir/ops/map.h"

namespace burnish::ops {

std::vector<Operator> unary() {
  return {
      floating("Acos", [](double x) { return std::acos(x); }),
      floating("Acosh", [](double x) { return std::acosh(x); }),
      floating("Asin", [](double x) { return std::asin(x); }),
      floating("Asinh", [](double x) { return std::asinh(x); }),
      floating("Atan", [](double x) { return std::atan(x); }),
      floating("Atanh", [](double x) { return std::atanh(x); }),
      floating("Ceil", [](double x) { return std::ceil(x); }),
      floating("Cos", [](double x) { return std::cos(x); }),
      floating("Cosh", [](double x) { return std::cosh(x); }),
      floating("Erf", [](double x) { return std::erf(x); }),
      floating("Exp", [](double x) { return std::exp(x); }),
      floating("Expm1", [](double x) { return std::expm1(x); }),
      floating("Floor", [](double x) { return std::floor(x); }),
      floating("Log", [](double x) { return std::log(x); }),
      floating("Log1p", [](double x) { return std::log1p(x); }),
      floating("Reciprocal", [](double x) { return 1 / x; }),
      floating("Round", [](double x) { return std::nearbyint(x); }),
      floating("Sin", [](double x) { return std::sin(x); }),
      floating("Sinh", [](double x) { return std::sinh(x); }),
      floating("Sqrt", [](double x) { return std::sqrt(x); }),
      floating("Tan", [](double x) { return std::tan(x); }),
      floating("Tanh", [](double x) { return std::tanh(x); }),
  };
}

}  // namespace burnish::ops
