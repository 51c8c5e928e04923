#pragma once

#include "runtime/gpu/device.h"

namespace burnish::gpu {

/// out [rows, columns] = left [rows, depth] x right [columns, depth] + bias + residual, summed in fp32.
struct VendorProduct {
  DType dtype;
  int64_t rows, columns, depth;
  Buffer left, right, bias, residual, out;
  Buffer workspace;
};

constexpr int64_t kVendorWorkspaceBytes = 32 << 20;

/// The product by the algorithm that cuBLASLt expects to be the fastest, or the next, and so on. Empty where that
/// library is missing, or has no more.
std::function<void(Stream&)> cublas_product(Device& device, Stream& stream, const VendorProduct& product, int rank);

}  // namespace burnish::gpu
