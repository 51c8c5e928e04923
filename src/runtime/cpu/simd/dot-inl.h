// What differs between CPUs in a product on narrow weights: how one chunk of a tile's rows is added to its sums.
#if defined(BURNISH_SIMD_DOT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_SIMD_DOT_INL_H
#undef BURNISH_SIMD_DOT_INL_H
#else
#define BURNISH_SIMD_DOT_INL_H
#endif

#include <cstring>

#include "runtime/cpu/narrow/routines.h"
#include "runtime/cpu/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::HWY_NAMESPACE {

constexpr hn::Repartition<int32_t, Floats> kWords;
constexpr hn::Repartition<int16_t, Floats> kShorts;
constexpr hn::Repartition<uint8_t, Floats> kUnsignedBytes;
constexpr hn::Repartition<int8_t, Floats> kSignedBytes;
using Words = hn::Vec<decltype(kWords)>;
using Shorts = hn::Vec<decltype(kShorts)>;

constexpr int64_t kWordBytes = sizeof(int32_t);
constexpr int64_t kWordRowBytes = kPanelWidth * kWordBytes;

template <class T>
HWY_INLINE T read_as(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

HWY_INLINE Words splat_word(const std::byte* from) { return hn::Set(kWords, read_as<int32_t>(from)); }

HWY_INLINE Words load_words(const std::byte* panel, int64_t row, int64_t vector) {
  return hn::LoadU(kWords, reinterpret_cast<const int32_t*>(panel + row * kWordRowBytes) + vector * kLanes);
}

/// The weights that meet the `step`th word of a chunk of the input, as bytes where they have fewer bits.
template <int kBits>
HWY_INLINE Words weights_at(const std::byte* chunk, int step, int vector) {
  if (kBits >= 8) return load_words(chunk, step, vector);
  Words bytes = hn::Zero(kWords);
  // All but a few masks and shifts is gone once the steps are unrolled.
  BURNISH_UNROLL for (int word = 0; word < kBits; ++word) {
    const ops::CodePiece piece = ops::code_piece(kBits, step, word);
    if (piece.mask == 0) continue;
    const Words stored = load_words(chunk, word, vector);
    const Words shifted = piece.shift == 0 ? stored : hn::ShiftRightSame(stored, piece.shift);
    bytes = hn::Or(bytes, hn::And(shifted, hn::Set(kWords, piece.mask * 0x01010101)));
  }
  return bytes;
}

/// sums = Instruction(sums, weights, input), over a chunk of `kSteps` words.
template <int kBits, int kSteps, class Instruction, int kRows, class Sum>
HWY_INLINE void sweep_chunk(const std::byte* input, int64_t stride, const std::byte* weights,
                            Sum (&sums)[kRows][kTileVectors]) {
  _Pragma("GCC unroll 16") for (int step = 0; step < kSteps; ++step) {
    Words across[kTileVectors];
    BURNISH_UNROLL for (int v = 0; v < kTileVectors; ++v) across[v] =
        Instruction::prepare(weights_at<kBits>(weights, step, v));
    BURNISH_UNROLL for (int row = 0; row < kRows; ++row) {
      const Words factors = splat_word(input + row * stride + step * kWordBytes);
      BURNISH_UNROLL for (int v = 0; v < kTileVectors; ++v) sums[row][v] =
          Instruction::add(sums[row][v], across[v], factors);
    }
  }
}

/// With no dot product instruction. It needs one multiplication and one addition for each 16-bit lane's two products,
/// where widening every sum would need a second multiplication.
template <int kWeightBits, bool kSplit>
struct StrandDot {
  using Sum = Words;
  static constexpr int kBits = kWeightBits;
  static constexpr auto kKind = kSplit ? RowLayout::Kind::kSplitStrands : RowLayout::Kind::kStrands;
  static constexpr bool kNeedsStart = false;

  static HWY_INLINE Words prepare(Words weights) { return weights; }
  static HWY_INLINE Shorts add(Shorts sums, Words weights, Words input) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    // Left to itself, GCC multiplies the whole tile before it adds, and spills or copies the sums to make room.
    Shorts products;
    asm volatile("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
                 : "+v"(sums.raw), "=v"(products.raw)
                 : "v"(weights.raw), "v"(input.raw));
    return sums;
#else
    return hn::Add(sums, hn::SatWidenMulPairwiseAdd(kShorts, hn::BitCast(kUnsignedBytes, weights),
                                                    hn::BitCast(kSignedBytes, input)));
#endif
  }

  template <int kRows>
  static HWY_INLINE void add_chunk(const std::byte* input, int64_t stride, const std::byte* weights,
                                   Words (&sums)[kRows][kTileVectors]) {
    _Pragma("GCC unroll 1") for (int half = 0; half < (kSplit ? 2 : 1); ++half) {
      Shorts strands[kRows][kTileVectors];
      BURNISH_UNROLL for (int row = 0; row < kRows; ++row) {
        const Shorts starts = hn::BitCast(kShorts, splat_word(input + row * stride + kChunk));
        BURNISH_UNROLL for (int v = 0; v < kTileVectors; ++v) strands[row][v] = starts;
      }
      sweep_chunk<kBits, kChunk / kWordBytes, StrandDot>(input, stride, weights, strands);
      const Shorts worth = hn::Set(kShorts, half == 0 ? 1 : 16);
      BURNISH_UNROLL for (int row = 0; row < kRows; ++row) {
        BURNISH_UNROLL for (int v = 0; v < kTileVectors; ++v) {
          sums[row][v] = hn::Add(sums[row][v], hn::WidenMulPairwiseAdd(kWords, strands[row][v], worth));
        }
      }
      // The strands need every register, so the sums stay in memory.
      if constexpr (kRows > 2) asm volatile("" : "+m"(sums));
      input += RowLayout::chunk_bytes(RowLayout::Kind::kStrands);
    }
  }
};

// These are spelled in assembly so that one build of the tiles serves CPUs with and without them.
#if HWY_ARCH_ARM_A64 || (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3)
template <int kWeightBits>
struct ByteDot {
  using Sum = Words;
  static constexpr int kBits = kWeightBits;
  static constexpr auto kKind = RowLayout::Kind::kBytes;
  // Arm's multiplies signed by signed, so there the zero point comes off whole bytes first.
  static constexpr bool kNeedsStart = HWY_ARCH_X86 || kBits < 8;

  static HWY_INLINE Words prepare(Words weights) {
    return kNeedsStart ? weights : hn::Xor(weights, hn::BitCast(kWords, hn::Set(kUnsignedBytes, 0x80)));
  }
  static HWY_INLINE Words add(Words sums, Words weights, Words input) {
#if HWY_ARCH_X86
    asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(weights.raw), "v"(input.raw));
#else
    asm(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b" : "+w"(sums.raw) : "w"(weights.raw), "w"(input.raw));
#endif
    return sums;
  }

  template <int kRows>
  static HWY_INLINE void add_chunk(const std::byte* input, int64_t stride, const std::byte* weights,
                                   Words (&sums)[kRows][kTileVectors]) {
    sweep_chunk<kBits, kChunk / kWordBytes, ByteDot>(input, stride, weights, sums);
  }
};
#endif

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
struct Bfloat16Dot {
  using Sum = Vector;
  static constexpr int kBits = 16;
  static constexpr auto kKind = RowLayout::Kind::kBfloat16;

  static HWY_INLINE Words prepare(Words weights) { return weights; }
  static HWY_INLINE Vector add(Vector sums, Words weights, Words input) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sums.raw) : "v"(weights.raw), "v"(input.raw));
    return sums;
  }

  template <int kRows>
  static HWY_INLINE void add_chunk(const std::byte* input, int64_t stride, const std::byte* weights,
                                   Vector (&sums)[kRows][kTileVectors]) {
    sweep_chunk<kBits, 2 * kChunk / kWordBytes, Bfloat16Dot>(input, stride, weights, sums);
  }
};
#endif

}  // namespace burnish::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
