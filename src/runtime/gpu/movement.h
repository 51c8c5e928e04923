#pragma once

// Kernels that move elements. Their operands are their operators'.
#include "ir/attributes.h"
#include "runtime/gpu/kernel.h"

namespace burnish::gpu {

/// An empty `order` reverses the axes.
std::unique_ptr<Kernel> make_transpose(DType dtype, const Integers& order);
std::unique_ptr<Kernel> make_slice(DType dtype);
std::unique_ptr<Kernel> make_concat(DType dtype, int64_t axis);
std::unique_ptr<Kernel> make_split(DType dtype, int64_t axis);
/// For Expand and Tile.
std::unique_ptr<Kernel> make_repeat(DType dtype);
/// ConstantOfShape.
std::unique_ptr<Kernel> make_fill(const Tensor& element);
/// With a constant.
std::unique_ptr<Kernel> make_pad(DType dtype);
std::unique_ptr<Kernel> make_trilu(DType dtype, bool upper);
/// Gather, or `by_element` a GatherElements whose indices are as large as its data on all other axes.
std::unique_ptr<Kernel> make_gather(DType dtype, DType indices, int64_t axis, bool by_element);
/// With any mapping but a crop's.
std::unique_ptr<Kernel> make_resize(DType dtype, const Attributes& attributes);

}  // namespace burnish::gpu
