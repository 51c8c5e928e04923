#include "ir/builder.h"
#include "ir/ops/families.h"
#include "ir/ops/support.h"

namespace burnish::ops {
namespace {

Types infer_matmul(const TypeQuery& query) {
  const TensorType& a = query.inputs[0];
  const TensorType& b = query.inputs[1];
  expect_floating(a);
  expect_same_dtype(a, b);
  expect_same_size(a.dim(-1), b.dim(-2), "the inner size");
  const Dim& rows = a.dim(-2);
  Shape shape = broadcast({a.dims().begin(), a.dims().end() - 2}, {b.dims().begin(), b.dims().end() - 2});
  shape.insert(shape.end(), {rows, b.dim(-1)});
  return {{a.dtype, shape}};
}

void run_matmul(const Invocation& call) {
  const TensorView& output = call.outputs[0];
  const int rank = output.shape.rank();
  const int64_t rows = output.shape[rank - 2];
  const int64_t columns = output.shape.back();
  const int64_t depth = call.inputs[0].shape.back();
  expect_same_size(depth, call.inputs[1].shape[call.inputs[1].shape.rank() - 2], "the inner size");
  const Tensor a = Tensor::cast_of(call.inputs[0], DType::kFloat64);
  const Tensor b = Tensor::cast_of(call.inputs[1], DType::kFloat64);
  std::vector<double> sums(columns);
  for (int64_t row = 0; row < output.count() / columns; ++row) {
    const auto matrix_of = [&](const Tensor& operand) {
      Extents repeated = output.shape;
      for (const int back : {1, 2}) repeated[rank - back] = operand.shape[operand.shape.rank() - back];
      return operand.elements<double>().data() +
             offset_at(row / rows, output.shape, rank - 2, broadcast_strides(operand.shape, repeated));
    };
    const double* left = matrix_of(a) + row % rows * depth;
    const double* right = matrix_of(b);
    std::ranges::fill(sums, 0);
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t column = 0; column < columns; ++column) sums[column] += left[k] * right[k * columns + column];
    }
    convert(DType::kFloat64, sums.data(), 1, output.dtype, output.bytes() + byte_size(output.dtype, row * columns),
            columns);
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
      {.name = "Linear", .min_inputs = 2, .max_inputs = 3, .infer = infer_linear, .decompose = decompose_linear},
  };
}

}  // namespace burnish::ops
