#include <cmath>

#include "ir/ops/families.h"
#include "ir/ops/map.h"
#include "ir/ops/matrix_product.h"

namespace burnish::ops {
namespace {

// A scale or a zero point is one number, or one for each row of the left operand or each column of the right.
enum class Side : uint8_t { kLeft, kRight };

void check_parameter(const TensorType& parameter, const TensorType& operand, Side side) {
  if (!parameter.shape || !operand.shape || !extents_of(parameter.dims()) || element_count(parameter.dims()) == 1)
    return;
  Shape shape = parameter.dims();
  if (side == Side::kLeft && shape.size() == 1) shape.emplace_back(1);
  Shape lines = operand.dims();
  lines[normalize_axis(side == Side::kLeft ? -1 : -2, operand.rank())] = 1;
  expect_broadcasts_to(shape, lines);
}

TensorView broadcastable(TensorView parameter, Side side) {
  if (side == Side::kLeft && parameter.shape.rank() == 1) parameter.shape.push_back(1);
  return parameter;
}

// A double holds every sum of products of bytes exactly.
Tensor centred(const TensorView& operand, const TensorView& zero, Side side) {
  const Tensor result = Tensor::cast_of(operand, DType::kFloat64);
  if (zero.present() && result.count() > 0) {
    map<double>(std::array<TensorView, 2>{result, broadcastable(zero, side)}, result,
                [](double x, double z) { return x - z; });
  }
  return result;
}

void check_operand(const TensorType& operand, const TensorType& zero, Side side) {
  if (bit_width(operand.dtype) != 8) fail("expected 8-bit elements, got {}", operand);
  if (zero.present()) expect_same_dtype(operand, zero);
  check_parameter(zero, operand, side);
}

// MatMulInteger(a, b, a_zero?, b_zero?)
Types infer_integer(const TypeQuery& query) {
  check_operand(query.inputs[0], query.inputs[2], Side::kLeft);
  check_operand(query.inputs[1], query.inputs[3], Side::kRight);
  return {{DType::kInt32, product_shape(query.inputs[0], query.inputs[1])}};
}

void run_integer(const Invocation& call) {
  const TensorView& output = call.outputs[0];
  const Tensor sums = Tensor::allocate(DType::kInt64, output.shape);  // From these, an overflow wraps.
  multiply(centred(call.inputs[0], call.inputs[2], Side::kLeft), centred(call.inputs[1], call.inputs[3], Side::kRight),
           sums);
  convert(sums.dtype, sums.data, 1, output.dtype, output.data, output.count());
}

enum Input : uint8_t { kA, kAScale, kAZero, kB, kBScale, kBZero, kYScale, kYZero, kInputCount };

Types infer_linear(const TypeQuery& query) {
  const std::span<const TensorType> inputs = query.inputs;
  check_operand(inputs[kA], inputs[kAZero], Side::kLeft);
  check_operand(inputs[kB], inputs[kBZero], Side::kRight);
  check_parameter(inputs[kAScale], inputs[kA], Side::kLeft);
  check_parameter(inputs[kBScale], inputs[kB], Side::kRight);
  const TensorType output{inputs[kYZero].dtype, product_shape(inputs[kA], inputs[kB])};
  check_parameter(inputs[kYScale], output, Side::kLeft);
  check_parameter(inputs[kYZero], output, Side::kLeft);
  return {output};
}

// In float32 and in ONNX Runtime's order, so that ties fall the same way.
void run_linear(const Invocation& call) {
  const std::span<const TensorView> inputs = call.inputs;
  const Tensor sums = Tensor::allocate(DType::kFloat32, call.outputs[0].shape);
  multiply(centred(inputs[kA], inputs[kAZero], Side::kLeft), centred(inputs[kB], inputs[kBZero], Side::kRight), sums);
  // The parameters broadcast to the product with the axes that a vector operand lacks.
  TensorView output = call.outputs[0];
  if (inputs[kB].shape.rank() == 1) output.shape.push_back(1);
  if (inputs[kA].shape.rank() == 1) {
    output.shape.push_back(output.shape.back());
    output.shape[output.shape.rank() - 2] = 1;
  }
  const Tensor factors = Tensor::allocate(DType::kFloat32, output.shape);
  map<double>(std::array{broadcastable(inputs[kAScale], Side::kLeft), inputs[kBScale],
                         broadcastable(inputs[kYScale], Side::kLeft)},
              factors, [](double a, double b, double y) { return static_cast<float>(a * b) / y; });
  const bool rounds = !is_floating(output.dtype);
  map<double>(std::array<TensorView, 3>{TensorView{sums.dtype, output.shape, sums.data}, factors,
                                        broadcastable(inputs[kYZero], Side::kLeft)},
              output, [&](double sum, double factor, double zero) {
                const auto scaled = static_cast<float>(sum * factor);
                return (rounds ? std::nearbyint(scaled) : scaled) + zero;
              });
}

}  // namespace

std::vector<Operator> quantized_matmul() {
  return {
      {.name = "MatMulInteger",
       .min_inputs = 2,
       .max_inputs = 4,
       .infer = infer_integer,
       .reference = run_integer,
       .element_type = [](const TypeQuery&, size_t) { return DType::kInt32; }},
      {.name = "QLinearMatMul",
       .min_inputs = kInputCount,
       .max_inputs = kInputCount,
       .infer = infer_linear,
       .reference = run_linear,
       .element_type = [](const TypeQuery& query, size_t) { return query.inputs[kYZero].dtype; }},
  };
}

}  // namespace burnish::ops
