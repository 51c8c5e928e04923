// Reading a panel of narrow weights for other ends than a dot product.
#if defined(BURNISH_SIMD_DECODE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_SIMD_DECODE_INL_H
#undef BURNISH_SIMD_DECODE_INL_H
#else
#define BURNISH_SIMD_DECODE_INL_H
#endif

#include <algorithm>

#include "runtime/cpu/simd/dot-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::HWY_NAMESPACE {

HWY_INLINE Vector low_half_as_float16(Words words) {
  const hn::Rebind<uint16_t, Floats> halves;
  const auto bits = hn::TruncateTo(halves, hn::BitCast(hn::RebindToUnsigned<Floats>(), words));
  return hn::PromoteTo(kFloats, hn::BitCast(hn::Rebind<hwy::float16_t, Floats>(), bits));
}

template <bool kBfloat16>
void decode_halves(const std::byte* words, int64_t first, int64_t count, float* output) {
  for (int64_t row = first / 2; row < (first + count) / 2; ++row, output += 2 * kPanelWidth) {
    BURNISH_UNROLL for (int v = 0; v < kTileVectors; ++v) {
      const Words both = load_words(words, row, v);
      store(kBfloat16 ? hn::BitCast(kFloats, hn::ShiftLeft<16>(both)) : low_half_as_float16(both), output + v * kLanes);
      store(kBfloat16 ? hn::BitCast(kFloats, hn::AndNot(hn::Set(kWords, 0xFFFF), both))
                      : low_half_as_float16(hn::ShiftRight<16>(both)),
            output + kPanelWidth + v * kLanes);
    }
  }
}

template <int kBits>
void decode_integers(const NarrowPanel& panel, int64_t first, int64_t count, float* output) {
  constexpr int kPerWord = 32 / kBits;
  int64_t block_at = first / panel.block * kPanelWidth;
  int64_t block_end = (first / panel.block + 1) * panel.block;
  for (int64_t at = first; at < first + count; at += kPerWord, output += kPerWord * kPanelWidth) {
    if (at == block_end) {
      block_at += kPanelWidth;
      block_end += panel.block;
    }
    BURNISH_UNROLL for (int v = 0; v < kTileVectors; ++v) {
      const Words all = load_words(panel.words, at / kPerWord, v);
      const Vector scale = load(panel.scales + block_at + v * kLanes);
      const Vector zero =
          panel.zero_points != nullptr ? load(panel.zero_points + block_at + v * kLanes) : splat(1 << (kBits - 1));
      BURNISH_UNROLL for (int i = 0; i < kPerWord; ++i) {
        const Words level = hn::And(hn::ShiftRightSame(all, i % 4 * 8 + i / 4 * 4), hn::Set(kWords, (1 << kBits) - 1));
        store(hn::Mul(hn::Sub(hn::ConvertTo(kFloats, level), zero), scale), output + i * kPanelWidth + v * kLanes);
      }
    }
  }
}

inline void decode(DType dtype, const NarrowPanel& panel, int64_t first, int64_t count, float* output) {
  switch (dtype) {
    case DType::kFloat16: return decode_halves<false>(panel.words, first, count, output);
    case DType::kBFloat16: return decode_halves<true>(panel.words, first, count, output);
    case DType::kUint4: return decode_integers<4>(panel, first, count, output);
    default: return decode_integers<8>(panel, first, count, output);
  }
}

inline int64_t largest_strand(const std::byte* words, int64_t depth, int64_t columns) {
  const hn::RebindToUnsigned<decltype(kShorts)> squares;
  int64_t found = 0;
  for (int64_t v = 0; v * kLanes < columns; ++v) {
    auto largest = hn::Zero(squares);
    for (int64_t row = 0; row < depth / kWordBytes; row += kChunk / kWordBytes) {
      auto sums = hn::Zero(squares);
      BURNISH_UNROLL for (int64_t step = 0; step < kChunk / kWordBytes; ++step) {
        const auto pairs = hn::BitCast(squares, load_words(words, row + step, v));
        const auto low = hn::Sub(hn::And(pairs, hn::Set(squares, 0xFF)), hn::Set(squares, 128));
        const auto high = hn::Sub(hn::ShiftRight<8>(pairs), hn::Set(squares, 128));
        sums = hn::SaturatedAdd(sums, hn::Add(hn::Mul(low, low), hn::Mul(high, high)));
      }
      largest = hn::Max(largest, sums);
    }
    largest = hn::IfThenElseZero(hn::FirstN(squares, 2 * std::min(kLanes, columns - v * kLanes)), largest);
    found = std::max<int64_t>(found, hn::ReduceMax(squares, largest));
  }
  return found;
}

}  // namespace burnish::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
