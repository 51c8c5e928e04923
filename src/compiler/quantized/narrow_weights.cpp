#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "base/packed.h"
#include "compiler/quantized/rules.h"
#include "ir/ops/quantized_linear.h"

namespace burnish::quantized {
namespace {

constexpr ValueId kNone = ValueId::kNone;

/// A matrix of 4-bit or 8-bit integers, as DequantizeLinear has it and as QuantizedLinear will.
struct Matrix {
  DType dtype;
  int64_t outputs, width;
  /// Whether it is [outputs, width], and not the reverse. Parameters with blocks lie the same way.
  bool by_rows;
  /// Zero where a scale covers the whole width.
  int64_t block;

  int64_t bits() const { return bit_width(dtype); }
  int64_t middle() const { return int64_t{1} << (bits() - 1); }
  /// What makes its numbers unsigned.
  int64_t offset() const { return dtype == DType::kInt8 || dtype == DType::kInt4 ? middle() : 0; }
  int64_t depth() const { return round_up(width, block == 0 ? ops::kDepthStep : std::lcm(block, ops::kDepthStep)); }
  int64_t blocks() const { return block == 0 ? 1 : depth() / block; }
  int64_t place(int64_t output, int64_t at, int64_t count) const {
    return by_rows ? output * count + at : at * outputs + output;
  }
};

std::vector<uint8_t> unsigned_codes(const Matrix& matrix, const TensorView& numbers) {
  std::vector<uint8_t> codes(numbers.count());
  read_codes(numbers, 0, numbers.count(), codes.data());
  for (uint8_t& code : codes) code ^= matrix.offset();
  return codes;
}

ConstantPtr repacked(const Matrix& matrix, const ConstantPtr& numbers) {
  const auto repack = [matrix](std::span<const Tensor> sources, const TensorView& result) {
    const std::vector<uint8_t> codes = unsigned_codes(matrix, sources[0]);
    std::ranges::fill(result.elements<uint8_t>(), 0);
    for (int64_t output = 0; output < matrix.outputs; ++output) {
      uint8_t* row = result.elements<uint8_t>().data() + output * result.shape[1];
      for (int64_t k = 0; k < matrix.width; ++k) {
        ops::put_weight(row, k, matrix.bits(), codes[matrix.place(output, k, matrix.width)]);
      }
    }
  };
  return Constant::computed(DType::kUint8, {matrix.outputs, matrix.depth() * matrix.bits() / 8}, {numbers}, repack);
}

// As [outputs, blocks], from one number for all, for each output or for each block. Blocks of padding get zero.
template <class Number>
ConstantPtr per_block(const Matrix& matrix, std::span<const Number> given) {
  const int64_t count = std::max<int64_t>(std::ssize(given) / matrix.outputs, 1);
  std::vector<float> all(matrix.outputs * matrix.blocks());
  for (int64_t output = 0; output < matrix.outputs; ++output) {
    for (int64_t block = 0; block < count; ++block) {
      all[output * matrix.blocks() + block] = given[given.size() == 1 ? 0 : matrix.place(output, block, count)];
    }
  }
  return Constant::of(Tensor::of({matrix.outputs, matrix.blocks()}, all));
}

// Absent unless it is constant, and its scales change only with the output, and by blocks along the width.
std::optional<Matrix> matrix_of(const Graph& graph, const Factor& factor) {
  constexpr int64_t kLeastBlock = 8;  // What the kernels decode at once.
  const Node& conversion = *factor.conversion;
  const auto is_settled = [&](ValueId input) { return input == kNone || graph.constant(input); };
  const TensorType& type = graph.type(conversion.inputs[0]);
  const TensorType& scale = graph.type(conversion.inputs[1]);
  const TensorType& zero = graph.type(conversion.input(2));
  if (!std::ranges::all_of(conversion.inputs, is_settled) || !graph.type(conversion.output()).shape ||
      type.rank() != 2 || element_count(type.dims()) == 0 || scale.dtype != DType::kFloat32 ||
      (!is_byte(type.dtype) && type.dtype != DType::kInt4 && type.dtype != DType::kUint4) ||
      (zero.present() && element_count(zero.dims()) != element_count(scale.dims()))) {
    return std::nullopt;
  }
  const int64_t output_axis = factor.transposed ? 0 : 1;
  Matrix matrix{type.dtype, type.fixed(output_axis), type.fixed(1 - output_axis), factor.transposed, 0};
  if (element_count(scale.dims()) == 1) return matrix;
  const int64_t block = conversion.attributes.integer("block_size");
  if ((normalize_axis(conversion.attributes.integer("axis"), 2) == output_axis) != (block == 0)) return std::nullopt;
  if (block < matrix.width) matrix.block = block;
  return matrix.block % kLeastBlock == 0 ? std::optional(matrix) : std::nullopt;
}

}  // namespace

ValueId multiply_by_narrow_weights(Rewriter& b, const Node& node) {
  const Graph& graph = b.source();
  if ((!node.is("MatMul") && !node.is("Gemm")) || !graph.type(node.output()).shape) return kNone;
  const Factor factor = factor_of(b, node, 1);
  const auto matrix = factor.conversion != nullptr ? matrix_of(graph, factor) : std::nullopt;
  const TensorType& x = graph.type(node.inputs[0]);
  if (!matrix || (node.is("Gemm") && node.attributes.integer("transA") != 0) || !x.shape || x.rank() < 2 ||
      x.dim(-1) != matrix->width) {
    return kNone;
  }
  const Node& conversion = *factor.conversion;
  const Tensor scales = graph.constant(conversion.inputs[1])->materialize();
  const ConstantPtr given = graph.constant(conversion.input(2));
  const std::vector<uint8_t> zeros =
      given ? unsigned_codes(*matrix, given->materialize()) : std::vector<uint8_t>(scales.count(), matrix->offset());
  const bool symmetric = std::ranges::count(zeros, matrix->middle()) == std::ssize(zeros);
  const ValueId product =
      b.op("QuantizedLinear",
           {b.mapped(node.inputs[0]), b.constant(repacked(*matrix, graph.constant(conversion.inputs[0]))), kNone,
            b.constant(per_block<float>(*matrix, scales.elements<const float>())),
            symmetric ? kNone : b.constant(per_block<uint8_t>(*matrix, zeros))},
           {{"bits", matrix->bits()}, {"block_size", matrix->block}});
  return finish_product(b, node, product);
}

ValueId absorb_bias(Rewriter& b, const Node& node) {
  if (!node.is("Add")) return kNone;
  for (const size_t side : {0, 1}) {
    const Node* linear = b.usage().sole_producer(node.inputs[side], "QuantizedLinear");
    const ConstantPtr bias = b.source().constant(node.inputs[1 - side]);
    const TensorType& product = b.source().type(node.inputs[side]);
    if (linear == nullptr || linear->input(ops::kLinearBias) != kNone || !bias || !product.shape ||
        bias->dtype() != product.dtype || bias->shape() != Extents{product.fixed(-1)}) {
      continue;
    }
    Values inputs = b.mapped(linear->inputs);
    inputs.resize(std::max<size_t>(inputs.size(), ops::kLinearBias + 1), kNone);
    inputs[ops::kLinearBias] = b.mapped(node.inputs[1 - side]);
    return b.node(*linear->definition, inputs, linear->attributes)[0];
  }
  return kNone;
}

}  // namespace burnish::quantized
