#pragma once

// The routines for products on weights narrower than fp32. A panel of those is [words, panel_width] words of 32 bits,
// each a run of one column's weights, which is how every CPU's dot product instruction reads them.
#include "base/dtype.h"
#include "ir/ops/quantized_linear.h"
#include "runtime/cpu/routines.h"

namespace burnish::cpu {

/// The elements of a row that are encoded, and multiplied, at a time.
constexpr int64_t kChunk = ops::kDepthStep;

/// How a product's input lies in memory: a row is blocks, and a block is chunks and then, for integers, a BlockEnd.
struct RowLayout {
  enum class Kind : uint8_t {
    kNone,
    kBfloat16,
    /// Signed bytes, for a CPU with a dot product of bytes.
    kBytes,
    /// For one without. After its bytes, a chunk has what each strand's 16-bit sum starts from. No pair of products
    /// may pass 16 bits, nor a strand's sum; the sums on the way may wrap.
    kStrands,
    /// For any bytes on such a CPU: each chunk twice as kStrands, with its low and then its high four bits.
    kSplitStrands,
  };

  /// A block's sums start from minus the weights' zero point times the sum of its elements.
  struct BlockEnd {
    float step;
    int32_t start;
  };

  static constexpr int64_t chunk_bytes(Kind kind) {
    constexpr int64_t kWithStarts = kChunk + 2 * sizeof(int16_t);
    if (kind == Kind::kStrands || kind == Kind::kSplitStrands)
      return kind == Kind::kStrands ? kWithStarts : 2 * kWithStarts;
    return kind == Kind::kBfloat16 ? 2 * kChunk : kChunk;
  }
  int64_t block_bytes() const {
    return block / kChunk * chunk_bytes(kind) + (kind == Kind::kBfloat16 ? 0 : int64_t{sizeof(BlockEnd)});
  }
  int64_t row_bytes() const { return depth / block * block_bytes(); }
  bool is_integers() const { return kind != Kind::kNone && kind != Kind::kBfloat16; }
  int32_t zero_point() const { return 1 << (weight_bits - 1); }

  Kind kind = Kind::kNone;
  int64_t depth = 0;
  int64_t block = kChunk;
  int64_t weight_bits = 8;
};

/// The kind that multiplies bytes fastest on `isa`. `fit_16_bits` is what kStrands needs.
constexpr RowLayout::Kind byte_rows_for(Isa isa, bool fit_16_bits) {
  using enum RowLayout::Kind;
  return has_byte_dot(isa) ? kBytes : fit_16_bits ? kStrands : kSplitStrands;
}

/// The most elements in a block whose sums cannot pass 32 bits.
constexpr int64_t kLargestBlock = 1 << 16;

/// QuantizedLinear's treatment of its input, with a rotation of 1 or of whole chunks that divides the block.
struct RowEncoding {
  RowLayout layout;
  int64_t rotation = 1;
  int64_t norm_limit = 0;
};

/// The floats that are encoded together, unless a block has more. One block alone would wait for its step.
constexpr int64_t kEncodedAtOnce = 1024;

/// The same whole blocks of some rows.
struct RowPieces {
  const float* input;
  int64_t input_stride;
  int64_t rows;
  /// Each may be null.
  const float* centre;
  const float* factors;
  /// Of each row of the input. Zeros make up the rest of its last block.
  int64_t count;
  std::byte* output;
  int64_t output_stride;
  /// For kEncodedAtOnce, or one block.
  float* scratch;
};

/// One panel's weights. Scales and zero points are [blocks, panel_width].
struct NarrowPanel {
  const std::byte* words;
  const float* scales;
  const float* zero_points;
  /// The weights in a block. For a product on integers it is the rows' block, or all of the depth.
  int64_t block;
};

/// Encoded rows times all of one panel.
struct NarrowProduct {
  RowLayout layout;
  const std::byte* input;
  int64_t rows;
  /// Integers with no scales give their int32 sums as they are, for rows of one block, and have no epilogue.
  NarrowPanel panel;
  /// output = activation(sums + bias) + residual, where both may be null.
  const float* bias;
  Activation activation;
  const float* residual;
  void* output;
  int64_t output_stride;  // The residual's too.
  int64_t columns;
  /// The weights that this thread will want next.
  const std::byte* upcoming;
  /// For weights of under 8 bits: room for the panel at a byte each.
  std::byte* unpacked = nullptr;
};

struct NarrowRoutines {
  void (*encode)(const RowEncoding&, const RowPieces&);
  /// A row of one block, with a step of 1, from `count` bytes, each XORed with `flip`. Returns their sum.
  int32_t (*encode_bytes)(const RowLayout&, const uint8_t* input, uint8_t flip, int64_t count, std::byte* output);
  void (*multiply)(const NarrowProduct&);
  /// Part of a panel of kFloat16, kBFloat16, kUint8 or kUint4, in whole chunks, as floats [count, panel_width].
  void (*decode)(DType, const NarrowPanel&, int64_t first, int64_t count, float* output);
  /// The largest squared norm of a strand in the first `columns` of a panel of bytes, or 65535 if that is less.
  int64_t (*largest_strand)(const std::byte* words, int64_t depth, int64_t columns);
};

const NarrowRoutines& narrow_routines_for(Isa isa);

}  // namespace burnish::cpu
