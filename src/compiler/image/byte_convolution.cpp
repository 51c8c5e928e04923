#include "compiler/image/byte_convolution.h"

#include <algorithm>

#include "base/error.h"
#include "compiler/quantized/rules.h"
#include "ir/ops/window.h"
#include "runtime/cpu/image/byte_patches.h"

namespace burnish {
namespace {

Types infer_patches(const TypeQuery& query) {
  const TensorType& x = query.inputs[0];
  const ops::Window window(query.attributes);
  if (x.rank() != window.rank() + 2) fail("expected an input of rank {}, got {}", window.rank() + 2, x);
  Shape shape = x.dims();
  for (int axis = 0; axis < window.rank(); ++axis) {
    shape[axis + 1] = window.output_size(axis, shape[axis + 1]);
    shape.back() = shape.back() * window[axis].size;
  }
  return {{x.dtype, shape}};
}

/// (x, the byte that pads it?)
const Operator& patches() {
  static const Operator kDefinition = {
      .name = "BytePatches", .max_inputs = 2, .attributes = ops::window_attributes({}), .infer = infer_patches};
  return kDefinition;
}

bool is_pointwise(const ops::Window& window) {
  for (int axis = 0; axis < window.rank(); ++axis) {
    const ops::WindowAxis& own = window[axis];
    if (own.size != 1 || own.stride != 1 || own.pad_before != 0 || own.pad_after != 0) return false;
  }
  return true;
}

}  // namespace

bool is_byte_convolution(const Graph& graph, const Node& node) {
  // Without a shape, the operator's rule has not accepted the inputs.
  if (!node.is("ConvInteger") || node.attributes.integer("group") != 1 || !graph.type(node.output()).shape)
    return false;
  const ConstantPtr weights = graph.constant(node.inputs[1]);
  return weights && weights->shape().count() > 0 && quantized::is_single(graph.type(node.input(2))) &&
         quantized::is_per_channel(graph.type(node.input(3)), weights->rows());
}

ConstantPtr filters_as_columns(const ConstantPtr& weights) {
  const auto arrange = [](std::span<const Tensor> sources, const TensorView& result) {
    const Extents& shape = sources[0].shape;
    const int64_t taps = shape.count(2, shape.rank());
    const std::byte* next = sources[0].bytes();
    for (int64_t filter = 0; filter < shape[0]; ++filter) {
      for (int64_t channel = 0; channel < shape[1]; ++channel) {
        for (int64_t tap = 0; tap < taps; ++tap)
          result.bytes()[(tap * shape[1] + channel) * shape[0] + filter] = *next++;
      }
    }
  };
  return Constant::computed(weights->dtype(), {weights->columns(), weights->rows()}, {weights}, arrange);
}

ValueId convolve_bytes(Builder& b, Attributes attributes, const Extents& weights, const Values& inputs) {
  attributes.erase("group");
  attributes.set("kernel_shape", Integers(weights.begin() + 2, weights.end()));
  Values operands = inputs;
  if (!is_pointwise(ops::Window(attributes)))
    operands[0] = b.node(patches(), {operands[0], operands[2]}, attributes)[0];
  return b.op("MatMulInteger", operands);
}

std::unique_ptr<Kernel> make_patches_kernel(const Node& node) {
  return node.definition == &patches() ? cpu::make_byte_patches(ops::Window(node.attributes)) : nullptr;
}

}  // namespace burnish
