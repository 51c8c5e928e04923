// Rows of floats into the layout that a product on narrow weights reads.
#if defined(BURNISH_SIMD_ENCODE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_SIMD_ENCODE_INL_H
#undef BURNISH_SIMD_ENCODE_INL_H
#else
#define BURNISH_SIMD_ENCODE_INL_H
#endif

#include <algorithm>
#include <cmath>

#include "runtime/cpu/simd/dot-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::HWY_NAMESPACE {

constexpr int kChunkVectors = kChunk / kLanes;

/// Each lane swapped with the one `kDistance` away.
template <int kDistance>
HWY_INLINE Vector partners(Vector x) {
  if constexpr (kDistance == 1) {
    return hn::Reverse2(kFloats, x);
  } else if constexpr (kDistance == 2) {
    return hn::Shuffle1032(x);
  } else if constexpr (2 * kDistance == kLanes) {
    return hn::ConcatLowerUpper(kFloats, x, x);
  } else {
    return hn::SwapAdjacentBlocks(x);
  }
}

template <int kDistance = 1>
HWY_INLINE Vector rotate_lanes(Vector x) {
  if constexpr (kDistance < kLanes) {
    const auto second = hn::TestBit(hn::Iota(kWords, 0), hn::Set(kWords, kDistance));
    const Vector signs = hn::IfThenElse(hn::RebindMask(kFloats, second), splat(-1), splat(1));
    return rotate_lanes<2 * kDistance>(hn::MulAdd(x, signs, partners<kDistance>(x)));
  } else {
    return x;
  }
}

HWY_INLINE void butterfly(Vector& first, Vector& second) {
  const Vector difference = hn::Sub(first, second);
  first = hn::Add(first, second);
  second = difference;
}

/// Where the chunk is not whole, zeros follow the input.
template <bool kWhole>
HWY_INLINE void transform_chunk(const RowPiece& piece, int64_t at, bool rotates, float* output) {
  Vector chunk[kChunkVectors];
  BURNISH_UNROLL for (int v = 0; v < kChunkVectors; ++v, at += kLanes) {
    const int64_t left = kWhole ? kLanes : piece.count - at;
    Vector x = left > 0 ? load(piece.input + at, left) : splat(0);
    if (left > 0 && piece.centre != nullptr) x = hn::Sub(x, load(piece.centre + at, left));
    if (left > 0 && piece.factors != nullptr) x = hn::Mul(x, load(piece.factors + at, left));
    chunk[v] = rotates ? rotate_lanes(x) : x;
  }
  if (rotates) {
    BURNISH_UNROLL for (int half = 1; half < kChunkVectors; half *= 2) {
      BURNISH_UNROLL for (int v = 0; v < kChunkVectors; ++v) {
        if ((v & half) == 0) butterfly(chunk[v], chunk[v | half]);
      }
    }
  }
  BURNISH_UNROLL for (int v = 0; v < kChunkVectors; ++v) store(chunk[v], output + v * kLanes);
}

HWY_INLINE void transform_block(const RowEncoding& encoding, const RowPiece& piece, int64_t first) {
  const int64_t block = encoding.layout.block;
  const bool rotates = encoding.rotation > 1;
  float* const values = piece.scratch;
  for (int64_t at = 0; at < block; at += kChunk) {
    first + at + kChunk <= piece.count ? transform_chunk<true>(piece, first + at, rotates, values + at)
                                       : transform_chunk<false>(piece, first + at, rotates, values + at);
  }
  for (int64_t half = kChunk; half < encoding.rotation; half *= 2) {
    for (float* start = values; start < values + block; start += 2 * half) {
      _Pragma("GCC unroll 2") for (float* at = start; at < start + half; at += kLanes) {
        Vector low = load(at);
        Vector high = load(at + half);
        butterfly(low, high);
        store(low, at);
        store(high, at + half);
      }
    }
  }
}

/// NaN where an element is not finite, so that it shows in all that the row gives.
template <bool kBounded>
HWY_INLINE float step_of(const float* values, int64_t count, int64_t norm_limit) {
  Vector largest = splat(0);
  Vector longest = splat(0);
  Vector poison = splat(0);
  for (const float* chunk = values; chunk != values + count; chunk += kChunk) {
    Vector squares = splat(0);
    Vector reach = splat(0);
    BURNISH_UNROLL for (int v = 0; v < kChunkVectors; ++v) {
      const Vector x = load(chunk + v * kLanes);
      reach = hn::Max(reach, kBounded ? hn::Max(hn::Abs(x), hn::Abs(hn::Add(x, partners<1>(x)))) : hn::Abs(x));
      squares = hn::MulAdd(x, kBounded ? x : splat(0), squares);
    }
    largest = hn::Max(largest, reach);
    poison = hn::MulAdd(squares, splat(0), poison);
    if constexpr (kBounded) {
      squares = hn::Add(squares, partners<1>(squares));
      if constexpr (kLanes > 4) squares = hn::Add(squares, partners<std::min<int>(4, kLanes / 2)>(squares));
      if constexpr (kLanes > 8) squares = hn::Add(squares, partners<kLanes / 2>(squares));
      longest = hn::Max(longest, squares);
    }
  }
  Vector step = hn::Div(largest, splat(ops::kLargestByte));
  if (kBounded) step = hn::Max(step, hn::Div(hn::Sqrt(longest), splat(static_cast<float>(norm_limit))));
  return hn::AllFalse(kFloats, hn::IsNaN(poison)) ? std::max(hn::ReduceMax(kFloats, step), ops::kLeastStep)
                                                  : std::nanf("");
}

constexpr hn::Full128<int8_t> kHalfChunk;
constexpr hn::Full128<int16_t> kPairs;
constexpr hn::Full128<int32_t> kQuads;
using HalfChunk = hn::Vec<decltype(kHalfChunk)>;
using Pairs = hn::Vec<decltype(kPairs)>;

/// Even lanes are of one strand, and odd lanes of the other.
HWY_INLINE Pairs sum_pairs(HalfChunk first, HalfChunk second) {
  const auto ones = hn::Set(hn::Full128<uint8_t>(), 1);
  return hn::Add(hn::SatWidenMulPairwiseAdd(kPairs, ones, first), hn::SatWidenMulPairwiseAdd(kPairs, ones, second));
}

HWY_INLINE void store_bytes(HalfChunk first, HalfChunk second, std::byte* chunk) {
  hn::StoreU(first, kHalfChunk, reinterpret_cast<int8_t*>(chunk));
  hn::StoreU(second, kHalfChunk, reinterpret_cast<int8_t*>(chunk) + kChunk / 2);
}

HWY_INLINE void store_strands(HalfChunk first, HalfChunk second, int32_t zero_point, std::byte* chunk) {
  store_bytes(first, second, chunk);
  Pairs sums = sum_pairs(first, second);
  sums = hn::Add(sums, hn::BitCast(kPairs, hn::Shuffle1032(hn::BitCast(kQuads, sums))));
  sums = hn::Add(sums, hn::BitCast(kPairs, hn::Shuffle2301(hn::BitCast(kQuads, sums))));
  const Pairs product = hn::Mul(sums, hn::Set(kPairs, static_cast<int16_t>(-zero_point)));
  const int32_t starts = hn::GetLane(hn::BitCast(kQuads, product));
  std::memcpy(chunk + kChunk, &starts, sizeof(starts));
}

/// Lays out a block of which `bytes_at` gives half a chunk at a time, and returns the sum of those.
template <class Source>
HWY_INLINE int32_t store_block(const RowLayout& layout, float step, const Source& bytes_at, std::byte* chunk) {
  using enum RowLayout::Kind;
  const RowLayout::Kind kind = layout.kind;
  const int32_t zero_point = layout.zero_point();
  const int64_t chunk_bytes = RowLayout::chunk_bytes(kind);
  auto total = hn::Zero(kQuads);
  for (int64_t at = 0, end = layout.block; at < end; at += kChunk, chunk += chunk_bytes) {
    const HalfChunk first = bytes_at(at);
    const HalfChunk second = bytes_at(at + kChunk / 2);
    total = hn::Add(total, hn::WidenMulPairwiseAdd(kQuads, sum_pairs(first, second), hn::Set(kPairs, 1)));
    if (kind == kBytes) {
      store_bytes(first, second, chunk);
    } else if (kind == kStrands) {
      store_strands(first, second, zero_point, chunk);
    } else {
      const HalfChunk nibble = hn::Set(kHalfChunk, 0x0F);
      store_strands(hn::And(first, nibble), hn::And(second, nibble), zero_point, chunk);
      store_strands(hn::ShiftRight<4>(first), hn::ShiftRight<4>(second), zero_point, chunk + chunk_bytes / 2);
    }
  }
  const int32_t sum = hn::ReduceSum(kQuads, total);
  const RowLayout::BlockEnd end{step, static_cast<int32_t>(int64_t{-zero_point} * sum)};
  std::memcpy(chunk, &end, sizeof(end));
  return sum;
}

/// In place: the bytes take the start of the floats' memory.
HWY_INLINE void round_to_bytes(float* values, int64_t count, float step) {
  const hn::Rebind<int8_t, decltype(kShorts)> bytes;
  const Vector inverse = splat(1 / step);
  // Adding 1.5 * 2^23 leaves the nearest integer in the low bits, whatever the CPU does with NaN.
  const Vector shifter = splat(0x1.8p23F);
  _Pragma("GCC unroll 2") for (int64_t at = 0; at < count; at += 2 * kLanes) {
    const Words low = hn::BitCast(kWords, hn::MulAdd(load(values + at), inverse, shifter));
    const Words high = hn::BitCast(kWords, hn::MulAdd(load(values + at + kLanes), inverse, shifter));
    const Words base = hn::BitCast(kWords, shifter);
    const Shorts levels = hn::OrderedDemote2To(kShorts, hn::Sub(low, base), hn::Sub(high, base));
    hn::StoreU(hn::DemoteTo(bytes, levels), bytes, reinterpret_cast<int8_t*>(values) + at);
  }
}

HWY_INLINE void round_to_bfloat16(const float* values, int64_t count, std::byte* output) {
  const hn::Rebind<hwy::bfloat16_t, Floats> halves;
  for (int64_t at = 0; at < count; at += kLanes) {
    hn::StoreU(hn::DemoteTo(halves, load(values + at)), halves, reinterpret_cast<hwy::bfloat16_t*>(output) + at);
  }
}

inline void encode(const RowEncoding& given_encoding, const RowPiece& given_piece) {
  // Copies, which the stores of bytes cannot be taken to change.
  const RowEncoding encoding = given_encoding;
  const RowPiece piece = given_piece;
  const RowLayout& layout = encoding.layout;
  for (int64_t block = 0; block < piece.blocks; ++block) {
    std::byte* const output = piece.output + block * layout.block_bytes();
    for (int64_t at = 0; at < layout.block_bytes(); at += kLineBytes) hwy::Prefetch(output + at);
    transform_block(encoding, piece, block * layout.block);
    if (layout.kind == RowLayout::Kind::kBfloat16) {
      round_to_bfloat16(piece.scratch, layout.block, output);
      continue;
    }
    const float step = encoding.norm_limit > 0 ? step_of<true>(piece.scratch, layout.block, encoding.norm_limit)
                                               : step_of<false>(piece.scratch, layout.block, 0);
    round_to_bytes(piece.scratch, layout.block, step);
    const auto* const bytes = reinterpret_cast<const int8_t*>(piece.scratch);
    store_block(layout, step, [&](int64_t at) HWY_ATTR { return hn::LoadU(kHalfChunk, bytes + at); }, output);
  }
}

inline int32_t encode_bytes(const RowLayout& layout, const uint8_t* input, uint8_t flip, int64_t count,
                            std::byte* output) {
  const auto bytes_at = [&](int64_t at) HWY_ATTR {
    const hn::Full128<uint8_t> bytes;
    const int64_t left = count - at;
    const auto flips = hn::Set(bytes, flip);
    const auto given = left >= kChunk / 2 ? hn::LoadU(bytes, input + at)
                       : left > 0         ? hn::LoadNOr(flips, bytes, input + at, left)
                                          : flips;
    return hn::BitCast(kHalfChunk, hn::Xor(given, flips));
  };
  return store_block(layout, 1, bytes_at, output);
}

}  // namespace burnish::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
