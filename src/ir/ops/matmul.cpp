#include <cmath>

#include "ir/builder.h"
#include "ir/ops/families.h"
#include "ir/ops/map.h"
#include "ir/ops/matrix_product.h"

namespace burnish::ops {
namespace {

Types infer_matmul(const TypeQuery& query) {
  expect_same_dtype(query.inputs[0], query.inputs[1]);
  return {{query.inputs[0].dtype, product_shape(query.inputs[0], query.inputs[1])}};
}

void run_matmul(const Invocation& call) {
  const DType wide = is_floating(call.inputs[0].dtype) ? DType::kFloat64 : DType::kInt64;
  multiply(Tensor::cast_of(call.inputs[0], wide), Tensor::cast_of(call.inputs[1], wide), call.outputs[0]);
}

Types infer_gemm(const TypeQuery& query) {
  const TensorType& c = query.inputs[2];
  const auto matrix = [&](const TensorType& type, std::string_view flag) {
    if (!type.shape) return Shape(2, Dim::unknown());
    expect_rank(type, 2);
    return query.attributes.integer(flag) != 0 ? Shape{type.dim(1), type.dim(0)} : type.dims();
  };
  const Shape a = matrix(query.inputs[0], "transA");
  const Shape b = matrix(query.inputs[1], "transB");
  expect_same_dtype(query.inputs[0], query.inputs[1]);
  expect_same_size(a[1], b[0], "the inner size");
  const Shape shape{a[0], b[1]};
  if (c.present()) expect_same_dtype(query.inputs[0], c);
  if (c.shape) expect_broadcasts_to(c.dims(), shape);
  return {{query.inputs[0].dtype, shape}};
}

template <class Wide>
Tensor widened(const TensorView& matrix, bool transpose) {
  if (!transpose) return Tensor::cast_of(matrix, dtype_of<Wide>());
  const Tensor result = Tensor::allocate(dtype_of<Wide>(), {matrix.shape[1], matrix.shape[0]});
  const std::span<Wide> elements = result.elements<Wide>();
  for (int64_t row = 0; !elements.empty() && row < result.shape[0]; ++row) {
    Line<Wide>{matrix, row, matrix.shape[1]}.load(0, matrix.shape[0], &elements[row * matrix.shape[0]]);
  }
  return result;
}

template <class Wide>
void gemm(const Invocation& call) {
  const Tensor product = Tensor::allocate(dtype_of<Wide>(), call.outputs[0].shape);
  multiply(widened<Wide>(call.inputs[0], call.attributes.integer("transA") != 0),
           widened<Wide>(call.inputs[1], call.attributes.integer("transB") != 0), product);
  const auto alpha = static_cast<Wide>(call.attributes.real("alpha"));
  const auto beta = static_cast<Wide>(call.attributes.real("beta"));
  // As in BLAS, a C that is scaled by zero is not read, so that it may hold anything.
  if (call.inputs[2].present() && beta != 0) {
    const std::array<TensorView, 2> terms{product, call.inputs[2]};
    map<Wide>(terms, call.outputs[0], [&](Wide ab, Wide c) { return plus(times(alpha, ab), times(beta, c)); });
  } else {
    map<Wide>(std::array<TensorView, 1>{product}, call.outputs[0], [&](Wide ab) { return times(alpha, ab); });
  }
}

void run_gemm(const Invocation& call) {
  const auto is_whole = [&](std::string_view name) {
    const float factor = call.attributes.real(name);
    return std::abs(factor) < 0x1p63F && factor == std::trunc(factor);
  };
  const bool exact = !is_floating(call.inputs[0].dtype) && is_whole("alpha") && is_whole("beta");
  exact ? gemm<int64_t>(call) : gemm<double>(call);
}

// Linear(x [..., K], weight [N, K], bias [N]?), as in PyTorch.
Types infer_linear(const TypeQuery& query) {
  const TensorType& x = query.inputs[0];
  const TensorType& weight = query.inputs[1];
  expect_floating(x);
  expect_same_dtype(x, weight);
  expect_rank(weight, 2);
  if (x.rank() < 2) fail("expected an input of rank 2 or more, got {}", x);
  expect_same_size(x.dim(-1), weight.dim(1), "the input width");
  if (const TensorType& bias = query.inputs[2]; bias.present()) {
    expect_same_dtype(x, bias);
    expect_rank(bias, 1);
    expect_same_size(weight.dim(0), bias.dim(0), "the output width");
  }
  Shape shape = x.dims();
  shape.back() = weight.dim(0);
  return {{x.dtype, shape}};
}

Values decompose_linear(Builder& b, const Attributes& /*attributes*/, const Values& inputs) {
  const ValueId product = b.op("MatMul", {inputs[0], b.op("Transpose", {inputs[1]}, {{"perm", Integers{1, 0}}})});
  return {inputs[2] == ValueId::kNone ? product : b.op("Add", {product, inputs[2]})};
}

}  // namespace

std::vector<Operator> matmul() {
  return {
      {.name = "MatMul", .min_inputs = 2, .max_inputs = 2, .infer = infer_matmul, .reference = run_matmul},
      {.name = "Gemm",
       .min_inputs = 2,
       .max_inputs = 3,
       .attributes = {{"alpha", 1.0F}, {"beta", 1.0F}, {"transA", 0}, {"transB", 0}},
       .infer = infer_gemm,
       .reference = run_gemm},
      {.name = "Linear", .min_inputs = 2, .max_inputs = 3, .infer = infer_linear, .decompose = decompose_linear},
  };
}

}  // namespace burnish::ops
