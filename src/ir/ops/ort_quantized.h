#pragma once

// ONNX Runtime's operators on quantized weights and activations. `ort_products` lists them with its own.
#include "ir/operator.h"

namespace burnish::ops {

constexpr std::string_view kMatMulNBits = "com.microsoft.MatMulNBits";
constexpr std::string_view kGatherBlockQuantized = "com.microsoft.GatherBlockQuantized";
/// The `accuracy_level` at which MatMulNBits rounds each block of its input to bytes.
constexpr int64_t kByteAccuracy = 4;

// Each is defined by the file of its name.
std::vector<Operator> gather_block_quantized();
std::vector<Operator> matmul_nbits();
std::vector<Operator> ort_byte_operators();

/// Whether a node is one of these, or QAttention. Only the engine decomposes them: a file would grow, or lose its
/// integer kernels.
bool is_ort_quantized(const Node& node);

/// The `index`th number of a row that has `bits` bits for each, lowest first.
inline uint8_t get_code(const uint8_t* row, int64_t index, int64_t bits) {
  return (row[index * bits / 8] >> (index * bits % 8)) & ((1 << bits) - 1);
}

/// The row starts as zeros.
inline void put_code(uint8_t* row, int64_t index, int64_t bits, uint8_t code) {
  row[index * bits / 8] |= code << (index * bits % 8);
}

/// As fp32 of that shape, the numbers of uint8 `codes`, whose last axis is packed and padded to whole bytes.
ConstantPtr unpacked_codes(const ConstantPtr& codes, int64_t bits, const Extents& shape);

}  // namespace burnish::ops
