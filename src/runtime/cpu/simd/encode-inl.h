// Rows of floats into the layout that a product on narrow weights reads.
#if defined(BURNISH_SIMD_ENCODE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_SIMD_ENCODE_INL_H
#undef BURNISH_SIMD_ENCODE_INL_H
#else
#define BURNISH_SIMD_ENCODE_INL_H
#endif

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <utility>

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

template <int kDistance = 1, int kVectors>
HWY_INLINE void rotate_lanes(Vector (&x)[kVectors]) {
  if constexpr (kDistance < kLanes) {
    HWY_ALIGN static constexpr auto kSigns = [] {
      std::array<float, kLanes> signs{};
      for (int lane = 0; lane < kLanes; ++lane) signs[lane] = (lane & kDistance) != 0 ? -1 : 1;
      return signs;
    }();
    const Vector signs = load(kSigns.data());
    BURNISH_UNROLL for (Vector& each : x) each = hn::MulAdd(each, signs, partners<kDistance>(each));
    rotate_lanes<2 * kDistance>(x);
  }
}

HWY_INLINE void butterfly(Vector& first, Vector& second) {
  const Vector difference = hn::Sub(first, second);
  first = hn::Add(first, second);
  second = difference;
}

/// A block, which may end before its room does.
struct BlockInput {
  const float* elements;
  const float* centre;
  const float* factors;
  int64_t count;
};

/// Centres and scales it, and with `kRotates` also rotates each `kVectors` of it, in registers.
template <int kVectors, bool kRotates>
HWY_INLINE void transform_spans(const BlockInput& block, float* output) {
  for (int64_t at = 0; at < block.count; at += kVectors * kLanes) {
    Vector x[kVectors];
    BURNISH_UNROLL for (int v = 0; v < kVectors; ++v) x[v] = load(block.elements + at + v * kLanes);
    if (block.centre != nullptr) {
      BURNISH_UNROLL for (int v = 0; v < kVectors; ++v) x[v] = hn::Sub(x[v], load(block.centre + at + v * kLanes));
    }
    if (block.factors != nullptr) {
      BURNISH_UNROLL for (int v = 0; v < kVectors; ++v) x[v] = hn::Mul(x[v], load(block.factors + at + v * kLanes));
    }
    if constexpr (kRotates) {
      rotate_lanes(x);
      BURNISH_UNROLL for (int half = 1; half < kVectors; half *= 2) {
        BURNISH_UNROLL for (int v = 0; v < kVectors; ++v) {
          if ((v & half) == 0) butterfly(x[v], x[v | half]);
        }
      }
    }
    BURNISH_UNROLL for (int v = 0; v < kVectors; ++v) store(x[v], output + at + v * kLanes);
  }
}

/// Centres and scales a block that ends early, and fills its room with zeros.
inline HWY_NOINLINE BlockInput completed(const BlockInput& block, int64_t size, float* output) {
  for (int64_t at = 0; at < size; at += kLanes) {
    const int64_t left = block.count - at;
    Vector x = left > 0 ? load(block.elements + at, left) : splat(0);
    if (left > 0 && block.centre != nullptr) x = hn::Sub(x, load(block.centre + at, left));
    if (left > 0 && block.factors != nullptr) x = hn::Mul(x, load(block.factors + at, left));
    store(x, output + at);
  }
  return {output, nullptr, nullptr, size};
}

HWY_INLINE void transform_block(const BlockInput& given, int64_t size, int64_t rotation, float* values) {
  constexpr int kMostVectors = 8;
  const BlockInput block = given.count < size ? completed(given, size, values) : given;
  if (rotation == 1) return transform_spans<kChunkVectors, false>(block, values);
  const bool is_wide = rotation >= kMostVectors * kLanes;
  is_wide ? transform_spans<kMostVectors, true>(block, values) : transform_spans<kChunkVectors, true>(block, values);
  for (int64_t half = is_wide ? kMostVectors * kLanes : kChunk; half < rotation; half *= 2) {
    for (float* start = values; start < values + size; start += 2 * half) {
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
    BURNISH_UNROLL for (int v = 0; v < kChunkVectors; v += 2) {
      const Vector first = load(chunk + v * kLanes);
      const Vector second = load(chunk + (v + 1) * kLanes);
      const Vector even = kBounded ? hn::InterleaveEven(kFloats, first, second) : first;
      const Vector odd = kBounded ? hn::InterleaveOdd(kFloats, first, second) : second;
      const Vector reach = hn::Max(hn::Abs(even), hn::Abs(odd));
      largest = hn::Max(largest, kBounded ? hn::Max(reach, hn::Abs(hn::Add(even, odd))) : reach);
      squares = hn::MulAdd(odd, kBounded ? odd : splat(0), hn::MulAdd(even, kBounded ? even : splat(0), squares));
    }
    poison = hn::MulAdd(squares, splat(0), poison);
    if constexpr (kBounded) {
      squares = hn::Add(squares, partners<1>(squares));
      if constexpr (kLanes > 4) squares = hn::Add(squares, partners<std::min<int>(4, kLanes / 2)>(squares));
      if constexpr (kLanes > 8) squares = hn::Add(squares, partners<kLanes / 2>(squares));
      longest = hn::Max(longest, squares);
    }
  }
  if (!hn::AllFalse(kFloats, hn::IsNaN(poison))) return std::nanf("");
  const float step = std::max(hn::ReduceMax(kFloats, largest) / ops::kLargestByte, ops::kLeastStep);
  if constexpr (!kBounded) return step;
  // The lanes hold only two values by now, one for each strand.
  const hn::FixedTag<float, 4> quad;
  const auto strands = hn::ResizeBitCast(quad, hn::Max(longest, partners<2>(longest)));
  return std::max(step, hn::GetLane(hn::Sqrt(strands)) / static_cast<float>(norm_limit));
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

HWY_INLINE void end_block(const RowLayout& layout, float step, int32_t sum, std::byte* output) {
  const RowLayout::BlockEnd end{step, static_cast<int32_t>(int64_t{-layout.zero_point()} * sum)};
  std::memcpy(output, &end, sizeof(end));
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
  end_block(layout, step, sum, chunk);
  return sum;
}

/// Returns the sum of the bytes, which may take the start of the floats' memory.
HWY_INLINE int32_t round_to_bytes(const float* values, int64_t count, float step, int8_t* output) {
  const hn::Rebind<int8_t, decltype(kShorts)> bytes;
  const Vector inverse = splat(1 / step);
  // Adding 1.5 * 2^23 leaves the nearest integer in the low bits, whatever the CPU does with NaN.
  const Vector shifter = splat(0x1.8p23F);
  Words total = hn::Zero(kWords);
  _Pragma("GCC unroll 2") for (int64_t at = 0; at < count; at += 2 * kLanes) {
    const Words base = hn::BitCast(kWords, shifter);
    const Words low = hn::Sub(hn::BitCast(kWords, hn::MulAdd(load(values + at), inverse, shifter)), base);
    const Words high = hn::Sub(hn::BitCast(kWords, hn::MulAdd(load(values + at + kLanes), inverse, shifter)), base);
    total = hn::Add(total, hn::Add(low, high));
    hn::StoreU(hn::DemoteTo(bytes, hn::OrderedDemote2To(kShorts, low, high)), bytes, output + at);
  }
  return hn::ReduceSum(kWords, total);
}

HWY_INLINE void store_rounded(const RowLayout& layout, float* values, float step, std::byte* output) {
  const bool is_plain = layout.kind == RowLayout::Kind::kBytes;
  auto* const bytes = is_plain ? reinterpret_cast<int8_t*>(output) : reinterpret_cast<int8_t*>(values);
  const int32_t sum = round_to_bytes(values, layout.block, step, bytes);
  if (is_plain) return end_block(layout, step, sum, output + layout.block);
  store_block(layout, step, [&](int64_t at) HWY_ATTR { return hn::LoadU(kHalfChunk, bytes + at); }, output);
}

HWY_INLINE void round_to_bfloat16(const float* values, int64_t count, std::byte* output) {
  const hn::Rebind<hwy::bfloat16_t, Floats> halves;
  for (int64_t at = 0; at < count; at += kLanes) {
    hn::StoreU(hn::DemoteTo(halves, load(values + at)), halves, reinterpret_cast<hwy::bfloat16_t*>(output) + at);
  }
}

/// Each stage is done for all blocks before the next, so that their long chains of sums and divisions overlap.
inline HWY_NOINLINE void finish_blocks(const RowEncoding encoding, float* values, std::span<std::byte* const> outputs) {
  const RowLayout& layout = encoding.layout;
  const int64_t count = std::ssize(outputs);
  if (layout.kind == RowLayout::Kind::kBfloat16) {
    for (int64_t i = 0; i < count; ++i) round_to_bfloat16(values + i * layout.block, layout.block, outputs[i]);
    return;
  }
  float steps[kEncodedAtOnce / kChunk];
  for (int64_t i = 0; i < count; ++i) {
    const float* const block = values + i * layout.block;
    steps[i] = encoding.norm_limit > 0 ? step_of<true>(block, layout.block, encoding.norm_limit)
                                       : step_of<false>(block, layout.block, 0);
  }
  for (int64_t i = 0; i < count; ++i) store_rounded(layout, values + i * layout.block, steps[i], outputs[i]);
}

inline void encode(const RowEncoding& encoding, const RowPieces& pieces) {
  const auto [input, input_stride, rows, centre, factors, count, first_output, output_stride, scratch] = pieces;
  const int64_t block = encoding.layout.block;
  const int64_t block_bytes = encoding.layout.block_bytes();
  std::byte* outputs[kEncodedAtOnce / kChunk];
  int64_t waiting = 0;
  for (int64_t row = 0; row < rows; ++row) {
    std::byte* output = first_output + row * output_stride;
    for (int64_t first = 0; first < count; first += block, output += block_bytes) {
      for (int64_t at = 0; at < block_bytes; at += kLineBytes) hwy::Prefetch(output + at);
      transform_block({input + row * input_stride + first, centre != nullptr ? centre + first : nullptr,
                       factors != nullptr ? factors + first : nullptr, std::min(block, count - first)},
                      block, encoding.rotation, scratch + waiting * block);
      outputs[waiting++] = output;
      if ((waiting + 1) * block > kEncodedAtOnce)
        finish_blocks(encoding, scratch, {outputs, outputs + std::exchange(waiting, 0)});
    }
  }
  if (waiting > 0) finish_blocks(encoding, scratch, {outputs, outputs + waiting});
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
