#pragma once

// ConvInteger on channels-last images: the bytes under each position of the window are copied into a row, and those
// rows are multiplied by MatMulInteger.
#include <memory>

#include "ir/builder.h"
#include "runtime/kernel.h"

namespace burnish {

/// Whether a node is a ConvInteger with one group and constant weights.
bool is_byte_convolution(const Graph& graph, const Node& node);

/// Its weights as the right operand of that product.
ConstantPtr filters_as_columns(const ConstantPtr& weights);

/// Its result. `inputs` are all four of the node's, but with the image channels-last, and the weights as columns.
ValueId convolve_bytes(Builder& b, Attributes attributes, const Extents& weights, const Values& inputs);

/// For the operator that copies the rows.
std::unique_ptr<Kernel> make_patches_kernel(const Node& node);

}  // namespace burnish
