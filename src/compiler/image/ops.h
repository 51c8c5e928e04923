#pragma once

// The engine's own operators for images, which are channels-last: [batch, one or two spatial axes, channels].
#include <memory>

#include "ir/operator.h"
#include "runtime/cpu/image/kernels.h"

namespace burnish::image_ops {

/// (x, packed weights, bias?, residual?), with the attributes of Conv or ConvTranspose, the shape of their `weights`,
/// a cpu::ConvolutionMethod as `method`, and an epilogue.
const Operator& convolution(bool transposed);
bool is_convolution(const Node& node);
cpu::Epilogue epilogue_of(const Attributes& attributes);
Attributes with_epilogue(Attributes attributes, const cpu::Epilogue& epilogue);

/// (weights), for those that are not constant. It has the convolution's attributes, and the `count` of its result.
const Operator& filter_packing(bool transposed);

/// (x), with AveragePool's attributes and `maximum`. With no kernel_shape it is global, over any number of axes.
const Operator& pool();

/// (x, scale, shift, offsets?), with GroupNorm's attributes, and `silu` for that activation. The offsets are added to x
/// first, and must be proved to be [batch or 1, 1..., channels].
const Operator& group_norm();

}  // namespace burnish::image_ops

namespace burnish {

/// For the operators above, and for Resize.
std::unique_ptr<Kernel> make_image_kernel(const Graph& graph, const Node& node, Isa isa);

}  // namespace burnish
