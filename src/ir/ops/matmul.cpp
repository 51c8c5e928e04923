#include <cmath>

#include "ir/builder.h"
#include "ir/ops/families.h"
#include "ir/ops/map.h"
#include "ir/ops/matrix_product.h"
#include "ir/ops/operands.h"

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

// The left operand may have any rank but zero, and a transpose swaps its last two axes.
Types infer_gemm(const TypeQuery& query) {
  const TensorType& c = query.inputs[2];
  const auto operand = [&](TensorType type, std::string_view flag) {
    if (type.shape && type.rank() > 1 && query.attributes.integer(flag) != 0) {
      std::iter_swap(type.shape->end() - 2, type.shape->end() - 1);
    }
    return type;
  };
  expect_same_dtype(query.inputs[0], query.inputs[1]);
  if (c.present()) expect_same_dtype(query.inputs[0], c);
  expect_rank(query.inputs[1], 2);
  const auto shape = product_shape(operand(query.inputs[0], "transA"), operand(query.inputs[1], "transB"));
  if (shape && c.shape) expect_broadcasts_to(c.dims(), *shape);
  return {{query.inputs[0].dtype, shape}};
}

template <class Wide>
Tensor widened(const TensorView& matrices, bool transpose) {
  Extents shape = matrices.shape;
  if (!transpose || shape.rank() < 2) return Tensor::cast_of(matrices, dtype_of<Wide>());
  std::swap(shape[shape.rank() - 2], shape[shape.rank() - 1]);
  const Tensor result = Tensor::allocate(dtype_of<Wide>(), shape);
  if (result.count() == 0) return result;
  Wide* row = result.elements<Wide>().data();
  for_each_line(matrices.shape, shape.rank() - 2, [&](int64_t start, int64_t stride) {
    Line<Wide>{matrices, start, stride}.load(0, shape.back(), row);
    row += shape.back();
  });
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

// GroupedMatMul(x [M, K], weights [G, K, N], groups [M, S], bias [G, N]?) gives [M, S, N].
Types infer_grouped(const TypeQuery& query) {
  const TensorType& x = query.inputs[0];
  const TensorType& weights = query.inputs[1];
  const bool transposed = query.attributes.integer("transB") != 0;
  const Dim& width = weights.dim(transposed ? 1 : 2);
  const Dim& choices = query.inputs[2].dim(1);
  expect_floating(x);
  expect_same_dtype(x, weights);
  expect_rank(weights, 3);
  expect_shape(x, {x.dim(0), weights.dim(transposed ? 2 : 1)});
  expect_shape(query.inputs[2], {x.dim(0), choices});
  if (query.inputs[3].present()) expect_shape(query.inputs[3], {weights.dim(0), width});
  return {{x.dtype, Shape{x.dim(0), choices, width}}};
}

void run_grouped(const Invocation& call) {
  const TensorView& weights = call.inputs[1];
  const Extents& shape = call.outputs[0].shape;
  const bool transposed = call.attributes.integer("transB") != 0;
  std::vector<double> x(call.inputs[0].shape[1]);
  std::vector<double> sums(shape[2]);
  for (int64_t row = 0; row < shape[0] * shape[1]; ++row) {
    const int64_t group = call.inputs[2].integer_at(row);
    if (group < 0 || group >= weights.shape[0])
      fail("the index {} is out of range for {} groups", group, weights.shape[0]);
    load_row(call.inputs[0], row / shape[1], x);
    load_row(call.inputs[3], group, sums);
    for (int64_t i = 0; i < weights.shape[1]; ++i) {
      const Line<double> line{weights, (group * weights.shape[1] + i) * weights.shape[2], 1};
      line.for_each(weights.shape[2],
                    [&](int64_t j, double weight) { sums[transposed ? i : j] += weight * x[transposed ? j : i]; });
    }
    store_row(call, 0, row, sums);
  }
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
      {.name = "GroupedMatMul",
       .min_inputs = 3,
       .max_inputs = 4,
       .attributes = {{"transB", 0}},
       .infer = infer_grouped,
       .reference = run_grouped},
      {.name = "Linear", .min_inputs = 2, .max_inputs = 3, .infer = infer_linear, .decompose = decompose_linear},
  };
}

}  // namespace burnish::ops
