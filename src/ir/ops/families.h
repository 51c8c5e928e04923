#pragma once

#include <array>
#include <vector>

#include "ir/operator.h"

namespace burnish::ops {

// Each is defined by the file of its name.
std::vector<Operator> activations();
std::vector<Operator> attention();
std::vector<Operator> control_flow();
std::vector<Operator> convolution();
std::vector<Operator> elementwise();
std::vector<Operator> gather();
std::vector<Operator> matmul();
std::vector<Operator> movement();
std::vector<Operator> normalization();
std::vector<Operator> pooling();
std::vector<Operator> reductions();
std::vector<Operator> resize();
std::vector<Operator> sequence();
std::vector<Operator> shapes();
std::vector<Operator> slicing();
std::vector<Operator> views();

// clang-format off
inline constexpr std::array kFamilies = {
    activations,
    attention,
    control_flow,
    convolution,
    elementwise,
    gather,
    matmul,
    movement,
    normalization,
    pooling,
    reductions,
    resize,
    sequence,
    shapes,
    slicing,
    views,
};
// clang-format on

}  // namespace burnish::ops
