#include <algorithm>
#include <limits>

#include "compiler/quantized/rules.h"

namespace burnish::quantized {
namespace {

constexpr ValueId kNone = ValueId::kNone;
/// No sum of this many products of bytes, less their zero points, passes 32 bits.
constexpr int64_t kLargestDepth = std::numeric_limits<int32_t>::max() / (255 * 255);

/// Bytes of the source, and what they stand for.
struct Bytes {
  ValueId data;
  ValueId scale;
  ValueId zero_point;  // May be kNone.
};

// With the default, there is one scale and zero point for all.
bool has_parameters_for(const Graph& graph, const Bytes& bytes, const Dim& channels = 1) {
  const TensorType& zero = graph.type(bytes.zero_point);
  const DType dtype = graph.type(bytes.data).dtype;
  return is_byte(dtype) && graph.type(bytes.scale).dtype == DType::kFloat32 &&
         (!zero.present() || zero.dtype == dtype) && is_per_channel(graph.type(bytes.scale), channels) &&
         is_per_channel(zero, channels);
}

// What a DequantizeLinear reads, if that has one scale for all, or one for each index of `channel_axis`.
std::optional<Bytes> bytes_of(const Graph& graph, const Node* conversion, std::optional<int64_t> channel_axis = {}) {
  if (conversion == nullptr || conversion->attributes.integer("block_size") != 0) return std::nullopt;
  const Bytes bytes{conversion->inputs[0], conversion->inputs[1], conversion->input(2)};
  if (has_parameters_for(graph, bytes)) return bytes;
  const TensorType& type = graph.type(conversion->output());
  if (!channel_axis || !type.shape || type.rank() < 2) return std::nullopt;
  const int64_t axis = normalize_axis(*channel_axis, type.rank());
  const int64_t named = conversion->attributes.integer("axis");
  const bool along = named == axis || named == axis - type.rank();
  return along && has_parameters_for(graph, bytes, type.dim(axis)) ? std::optional(bytes) : std::nullopt;
}

// What one unit of a sum stands for.
ValueId unit_of(Rewriter& b, const Bytes& left, const Bytes& right, int64_t trailing) {
  return b.op("Mul", {broadcastable(b, left.scale), broadcastable(b, right.scale, trailing)});
}

ValueId convolve(Rewriter& b, const Node& node, const Bytes& x, const Bytes& weights) {
  return b.op("ConvInteger", b.mapped({x.data, weights.data, x.zero_point, weights.zero_point}), node.attributes);
}

// A vector with a number for each channel of an image of that rank.
ValueId along_channels(Rewriter& b, ValueId vector, int64_t rank) {
  Integers shape(rank - 1, 1);
  shape[0] = -1;
  return b.op("Reshape", {b.mapped(vector), b.integers(shape)});
}

ValueId multiply_matrices(Rewriter& b, const Node& node) {
  const Graph& graph = b.source();
  const Factor first = factor_of(b, node, 0);
  const Factor second = factor_of(b, node, 1);
  const auto left = bytes_of(graph, first.conversion);
  const auto right = bytes_of(graph, second.conversion, second.transposed ? 0 : -1);
  if (!left || !right) return kNone;
  const TensorType& type = graph.type(right->data);
  const bool by_rows = type.shape && (type.rank() < 2 || second.transposed);
  if (type.shape && type.rank() > 0 && type.dim(by_rows ? -1 : -2).value() > kLargestDepth) return kNone;
  const auto oriented = [&](const Bytes& bytes, const Factor& factor) {
    const ValueId data = b.mapped(bytes.data);
    return factor.transposed ? b.op("Transpose", {data}, {{"perm", Integers{1, 0}}}) : data;
  };
  const ValueId sums = b.op("MatMulInteger", {oriented(*left, first), oriented(*right, second),
                                              b.mapped(left->zero_point), b.mapped(right->zero_point)});
  return finish_product(b, node, b.op("Mul", {b.cast(sums, DType::kFloat32), unit_of(b, *left, *right, 0)}));
}

ValueId multiply_patches(Rewriter& b, const Node& node) {
  const Graph& graph = b.source();
  const TensorType& result = graph.type(node.output());
  const auto x = bytes_of(graph, b.usage().producer(node.inputs[0], "DequantizeLinear"));
  const auto weights = bytes_of(graph, b.usage().producer(node.inputs[1], "DequantizeLinear"), 0);
  if (!x || !weights || !result.shape || node.attributes.integer("group") != 1) return kNone;
  const ConstantPtr filters = graph.constant(weights->data);
  if (!filters || filters->columns() > kLargestDepth) return kNone;
  const ValueId sums = b.cast(convolve(b, node, *x, *weights), DType::kFloat32);
  const ValueId scaled = b.op("Mul", {sums, unit_of(b, *x, *weights, result.rank() - 2)});
  return node.input(2) == kNone ? scaled : b.op("Add", {scaled, along_channels(b, node.inputs[2], result.rank())});
}

}  // namespace

Factor factor_of(const Rewriter& b, const Node& product, size_t side) {
  const Graph& graph = b.source();
  Factor factor{product.inputs[side],
                product.is("Gemm") && product.attributes.integer(side == 0 ? "transA" : "transB") != 0};
  ValueId made = factor.value;
  const Node* turn = b.usage().producer(made, "Transpose");
  const bool turns = turn != nullptr && graph.type(made).shape && graph.type(made).rank() == 2 &&
                     turn->attributes.integers("perm") != Integers{0, 1};
  if (turns) made = turn->inputs[0];
  if (graph.type(made).dtype == DType::kFloat32) factor.conversion = b.usage().producer(made, "DequantizeLinear");
  return factor.conversion == nullptr ? factor : Factor{made, factor.transposed != turns, factor.conversion};
}

ValueId finish_product(Rewriter& b, const Node& node, ValueId product) {
  if (!node.is("Gemm")) return product;
  const auto times = [&](ValueId value, std::string_view name) {
    const float factor = node.attributes.real(name);
    return factor == 1 ? value : b.op("Mul", {value, b.scalar(factor, DType::kFloat32)});
  };
  const ValueId scaled = times(product, "alpha");
  if (node.input(2) == kNone || node.attributes.real("beta") == 0) return scaled;
  return b.op("Add", {scaled, times(b.mapped(node.inputs[2]), "beta")});
}

// The sums are scaled by one float, as in the references, so that ties fall the same way.
ValueId open_requantized(Rewriter& b, const Node& node) {
  const bool convolves = node.is("QLinearConv");
  if (!convolves && !node.is("QLinearMatMul")) return kNone;
  const Graph& graph = b.source();
  const Values& inputs = node.inputs;
  const Bytes left{inputs[0], inputs[1], inputs[2]};
  const Bytes right{inputs[3], inputs[4], inputs[5]};
  const Bytes result{node.output(), inputs[6], inputs[7]};
  const TensorType& type = graph.type(result.data);
  const TensorType& weights = graph.type(right.data);
  if (convolves && !type.shape) return kNone;
  const Dim channels = weights.shape && weights.rank() >= 2 ? weights.dim(convolves ? 0 : -1) : Dim(1);
  if (!has_parameters_for(graph, left) || !has_parameters_for(graph, right, channels) ||
      !has_parameters_for(graph, result)) {
    return kNone;
  }
  ValueId sums = convolves
                     ? convolve(b, node, left, right)
                     : b.op("MatMulInteger", b.mapped({left.data, right.data, left.zero_point, right.zero_point}));
  if (node.input(8) != kNone) sums = b.op("Add", {sums, along_channels(b, inputs[8], type.rank())});
  const ValueId factor =
      b.op("Div", {unit_of(b, left, right, convolves ? type.rank() - 2 : 0), broadcastable(b, result.scale)});
  return to_bytes(b, b.op("Mul", {b.cast(sums, DType::kFloat32), factor}), broadcastable(b, result.zero_point),
                  type.dtype);
}

ValueId multiply_bytes(Rewriter& b, const Node& node) {
  const TensorType& result = b.source().type(node.output());
  if (result.dtype != DType::kFloat32) return kNone;
  if (node.is("Conv")) return multiply_patches(b, node);
  // Without a shape, Gemm's rule has not accepted the inputs.
  return node.is("MatMul") || (node.is("Gemm") && result.shape) ? multiply_matrices(b, node) : kNone;
}

// Floats hold every sum of up to 258 products exactly, and a longer one to their own precision.
ValueId convolve_as_floats(Rewriter& b, const Node& node) {
  const Graph& graph = b.source();
  if (!node.is("ConvInteger") || node.attributes.integer("group") == 1 || !graph.type(node.output()).shape)
    return kNone;
  const ConstantPtr filters = graph.constant(node.inputs[1]);
  if (!filters || filters->columns() > kLargestDepth || !is_single(graph.type(node.input(2))) ||
      !is_per_channel(graph.type(node.input(3)), filters->rows())) {
    return kNone;
  }
  const auto centred = [&](size_t side) {
    const ValueId levels = b.cast(b.mapped(node.inputs[side]), DType::kFloat32);
    const ValueId zero = broadcastable(b, node.input(side + 2), filters->shape().rank() - 1);
    return zero == kNone ? levels : b.op("Sub", {levels, b.cast(zero, DType::kFloat32)});
  };
  return b.cast(b.op("Conv", {centred(0), centred(1)}, node.attributes), DType::kInt32);
}

}  // namespace burnish::quantized
