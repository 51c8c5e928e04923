#include "compiler/gpu/lowering.h"

#include <cstring>

#include "compiler/image/channels_last.h"
#include "compiler/image/lowering.h"
#include "compiler/image/ops.h"
#include "runtime/gpu/source.h"

namespace burnish {
namespace {

bool has_kernel(const Graph& graph, const Node& node) {
  return node.is("GroupNorm") || (moves_window(graph, node) && gpu::is_device_float(graph.type(node.output()).dtype));
}

// From [groups, A, B, taps] to [groups, A, taps, B], or when transposed to [groups, B, taps, A].
void reorder(const Tensor& weights, const Extents& shape, bool transposed, const TensorView& result) {
  const int64_t bytes = byte_size(weights.dtype, 1);
  const std::byte* next = weights.bytes();
  for (int64_t row = 0; row < shape[0] * shape[1]; ++row) {
    for (int64_t b = 0; b < shape[2]; ++b) {
      for (int64_t tap = 0; tap < shape[3]; ++tap, next += bytes) {
        const int64_t place = transposed
                                  ? ((row / shape[1] * shape[2] + b) * shape[3] + tap) * shape[1] + row % shape[1]
                                  : (row * shape[3] + tap) * shape[2] + b;
        std::memcpy(result.bytes() + place * bytes, next, bytes);
      }
    }
  }
}

// A row for each output channel, with the input channels of each tap together.
ValueId weights_as_rows(Rewriter& b, const Node& convolution, const Extents& given) {
  const bool transposed = convolution.is("ConvTranspose");
  const int64_t groups = convolution.attributes.integer("group");
  const Extents shape = {groups, given[0] / groups, given[1], given.count(2, given.rank())};
  const int64_t outputs = groups * shape[transposed ? 2 : 1];
  const Extents rows = {outputs, shape.count() / outputs};
  if (const ConstantPtr weights = b.source().constant(convolution.inputs[1])) {
    if (shape[3] == 1 && !transposed) return b.constant(Constant::reshaped(weights, rows));
    const auto formula = [=](std::span<const Tensor> sources, const TensorView& result) {
      reorder(sources[0], shape, transposed, result);
    };
    return b.constant(Constant::computed(weights->dtype(), rows, {weights}, formula));
  }
  const auto reshaped = [&](ValueId value, const Extents& to) {
    return b.op("Reshape", {value, b.integers({to.begin(), to.end()})});
  };
  const Integers order = transposed ? Integers{0, 2, 3, 1} : Integers{0, 1, 3, 2};
  return reshaped(b.op("Transpose", {reshaped(b.mapped(convolution.inputs[1]), shape)}, {{"perm", order}}), rows);
}

ValueId lower(Rewriter& b, const Node& node, ValueId x) {
  if (node.is("GroupNorm")) {
    return b.node(image_ops::group_norm(), {x, b.mapped(node.inputs[1]), b.mapped(node.inputs[2])}, node.attributes)[0];
  }
  if (!is_onnx_convolution(node)) return pool_channels_last(b, node, x);
  const Extents shape = extents_of(b.source().type(node.inputs[1]).dims()).value();
  Attributes attributes = node.attributes;
  attributes.set("weights", Integers(shape.begin(), shape.end()));
  return b.node(image_ops::convolution(node.is("ConvTranspose")),
                {x, weights_as_rows(b, node, shape), b.mapped(node.input(2))}, attributes)[0];
}

}  // namespace

Graph lower_gpu_images(const Graph& graph) {
  Rewriter b(graph);
  return fuse_group_norms(
      with_channels_last(b, &has_kernel, [&](const Node& node, ValueId x) { return lower(b, node, x); }));
}

}  // namespace burnish
