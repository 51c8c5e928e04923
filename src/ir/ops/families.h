#pragma once

#include <array>
#include <vector>

#include "ir/operator.h"

namespace burnish::ops {

// Each is defined by the file of its name.
std::vector<Operator> activations();
std::vector<Operator> arithmetic();
std::vector<Operator> attention();
std::vector<Operator> cast();
std::vector<Operator> control_flow();
std::vector<Operator> convolution();
std::vector<Operator> cumulative();
std::vector<Operator> determinant();
std::vector<Operator> einsum();
std::vector<Operator> fourier();
std::vector<Operator> gather();
std::vector<Operator> gather_quantized();
std::vector<Operator> linear_attention();
std::vector<Operator> logic();
std::vector<Operator> losses();
std::vector<Operator> matmul();
std::vector<Operator> movement();
std::vector<Operator> normalization();
std::vector<Operator> onnx_norms();
std::vector<Operator> ort_fusions();
std::vector<Operator> ort_products();
std::vector<Operator> patches();
std::vector<Operator> patterns();
std::vector<Operator> pooling();
std::vector<Operator> quantization();
std::vector<Operator> quantized_linear();
std::vector<Operator> quantized_matmul();
std::vector<Operator> random();
std::vector<Operator> recurrent();
std::vector<Operator> reductions();
std::vector<Operator> regions();
std::vector<Operator> resize();
std::vector<Operator> sampling();
std::vector<Operator> scatter();
std::vector<Operator> selection();
std::vector<Operator> sequence();
std::vector<Operator> shapes();
std::vector<Operator> signal_weights();
std::vector<Operator> slicing();
std::vector<Operator> softmax();
std::vector<Operator> unary();
std::vector<Operator> views();

// clang-format off
inline constexpr std::array kFamilies = {
    activations,
    arithmetic,
    attention,
    cast,
    control_flow,
    convolution,
    cumulative,
    determinant,
    einsum,
    fourier,
    gather,
    gather_quantized,
    linear_attention,
    logic,
    losses,
    matmul,
    movement,
    normalization,
    onnx_norms,
    ort_fusions,
    ort_products,
    patches,
    patterns,
    pooling,
    quantization,
    quantized_linear,
    quantized_matmul,
    random,
    recurrent,
    reductions,
    regions,
    resize,
    sampling,
    scatter,
    selection,
    sequence,
    shapes,
    signal_weights,
    slicing,
    softmax,
    unary,
    views,
};
// clang-format on

}  // namespace burnish::ops
