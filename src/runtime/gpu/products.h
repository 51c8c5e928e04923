#pragma once

#include "runtime/gpu/image_window.h"
#include "runtime/gpu/kernel.h"

namespace burnish::gpu {

struct Epilogue {
  /// An expression in x, of the functions in kernels/common.cl.
  std::string activation = "x";
  bool residual_last = false;

  /// For kernels/epilogue.cl, on runs of one element or of four.
  void define_in(Source& source, bool in_fours) const;
};

struct ProductSettings {
  DType dtype;
  /// Numbers that the depth and the columns are known to be multiples of.
  int64_t depth_multiple = 1;
  int64_t columns_multiple = 1;
  /// The right operand is a constant.
  bool has_weights = false;
  Epilogue epilogue;
};

/// (left [..., M, K], right [..., N, K], bias [N]?, residual?), whose leading axes broadcast.
std::unique_ptr<Kernel> make_product(const Target& target, const ProductSettings& settings);

/// (image, weights, bias?, residual?), channels-last. The weights lie as [outputs, taps, channels of a group].
std::unique_ptr<Kernel> make_convolution(const Target& target, ProductSettings settings,
                                         const Convolution& convolution);

}  // namespace burnish::gpu
