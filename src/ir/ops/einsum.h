#pragma once

#include <span>
#include <string>
#include <vector>

namespace burnish::ops {

/// An Einsum equation with a label for every axis. Those of an ellipsis are the digits, counted from its last axis.
struct Equation {
  std::vector<std::string> inputs;
  std::string output;
};

/// Fails unless the equation is well formed and suits operands of these ranks.
Equation parse_equation(std::string equation, std::span<const int64_t> ranks);

}  // namespace burnish::ops
