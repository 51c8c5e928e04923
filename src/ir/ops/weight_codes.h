#pragma once

// Where integer weights of 4, 5, 6 or 8 bits lie in a row. It is chosen so that a few masks and shifts of whole words
// give the bytes that a dot product instruction takes.
//
// A chunk of 32 weights is eight quads, and takes `bits` words of four bytes. The nth weight of a quad is always in the
// nth byte of a word.
// - With 8 bits, each quad has its own word.
// - With 4, each word has a quad in its bytes' low halves, and the next in their high halves.
// - With 5 or 6, each word has a quad in its bytes' low bits. The bits of the remaining quads, lowest first, fill the
//   spare bits above those, from the first word on.
#include <cstdint>

namespace burnish::ops {

/// What every depth is a multiple of: a chunk, and the elements of two strands.
constexpr int64_t kDepthStep = 32;

constexpr bool is_weight_width(int64_t bits) { return (bits >= 4 && bits <= 6) || bits == 8; }

/// Some bits of a weight are `(byte >> shift) & mask`.
struct CodePiece {
  int shift;
  int mask;
};

/// What one word of a chunk holds of a quad. The mask is zero where that is nothing.
constexpr CodePiece code_piece(int bits, int quad, int word) {
  const int all = (1 << bits) - 1;
  if (bits == 4) return {quad % 2 * 4, word == quad / 2 ? all : 0};
  if (quad < bits) return {0, word == quad ? all : 0};
  const int spare = 8 - bits;
  const int lowest = word * spare - (quad - bits) * bits;
  if (lowest >= bits || lowest <= -spare) return {0, 0};
  return {bits - lowest, ((0xFF & ~all) >> (bits - lowest)) & all};
}

/// Puts the `index`th weight of a row in its place. The row starts as zeros.
inline void put_weight(uint8_t* row, int64_t index, int64_t bits, uint8_t value) {
  const int quad = static_cast<int>(index % kDepthStep / 4);
  uint8_t* const bytes = row + index / kDepthStep * 4 * bits + index % 4;
  if (bits == 4) {
    bytes[index % kDepthStep / 8 * 4] |= value << (index & 4);
  } else if (quad < bits) {
    bytes[index % kDepthStep / 4 * 4] |= value;
  } else {
    for (int64_t word = 0; word < bits; ++word) {
      const CodePiece piece = code_piece(static_cast<int>(bits), quad, static_cast<int>(word));
      bytes[4 * word] |= (value & piece.mask) << piece.shift;
    }
  }
}

inline uint8_t get_weight(const uint8_t* row, int64_t index, int64_t bits) {
  const int quad = static_cast<int>(index % kDepthStep / 4);
  const uint8_t* const bytes = row + index / kDepthStep * 4 * bits + index % 4;
  if (bits == 4) return (bytes[index % kDepthStep / 8 * 4] >> (index & 4)) & 0xF;
  if (quad < bits) return bytes[index % kDepthStep / 4 * 4] & ((1 << bits) - 1);
  int value = 0;
  for (int64_t word = 0; word < bits; ++word) {
    const CodePiece piece = code_piece(static_cast<int>(bits), quad, static_cast<int>(word));
    value |= (bytes[4 * word] >> piece.shift) & piece.mask;
  }
  return static_cast<uint8_t>(value);
}

}  // namespace burnish::ops
