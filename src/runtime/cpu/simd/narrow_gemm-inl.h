// Encoded rows times one panel of narrow weights: the tiling that every dot product shares.
#if defined(BURNISH_SIMD_NARROW_GEMM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_SIMD_NARROW_GEMM_INL_H
#undef BURNISH_SIMD_NARROW_GEMM_INL_H
#else
#define BURNISH_SIMD_NARROW_GEMM_INL_H
#endif

#include <algorithm>

#include "base/arithmetic.h"
#include "runtime/cpu/simd/dot-inl.h"
#include "runtime/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::HWY_NAMESPACE {

/// Asks for a tile's share of the upcoming weights with each chunk, so that memory is busy at an even pace.
struct ChunkFetcher {
  const std::byte* next;
  int64_t step;

  HWY_INLINE void fetch() {
    for (int64_t at = 0; at < step; at += kLineBytes) hwy::Prefetch(next + at);
    next += step;
  }
};

/// totals = before + sums * the rows' steps * the columns' scales, for one block.
template <int kRows>
HWY_INLINE void add_scaled_block(const Words (&sums)[kRows][kTileVectors], const std::byte* block_ends, int64_t stride,
                                 const float* scales, const float* before, int64_t before_stride, float* totals) {
  BURNISH_UNROLL for (int row = 0; row < kRows; ++row) {
    const Vector step = splat(read_as<float>(block_ends + row * stride));
    BURNISH_UNROLL for (int v = 0; v < kTileVectors; ++v) {
      const Vector sum = hn::Mul(hn::ConvertTo(kFloats, sums[row][v]), step);
      store(hn::MulAdd(sum, load(scales + v * kLanes), load(before + row * before_stride + v * kLanes)),
            totals + row * kPanelWidth + v * kLanes);
    }
  }
}

/// The sums took off the usual zero point; this takes off the rest.
inline HWY_NOINLINE void add_zero_points(const RowLayout& layout, const std::byte* block_ends, int64_t rows,
                                         const float* scales, const float* zero_points, float* totals) {
  const auto usual = static_cast<float>(layout.zero_point());
  for (int64_t row = 0; row < rows; ++row, totals += kPanelWidth) {
    const auto end = read_as<RowLayout::BlockEnd>(block_ends + row * layout.row_bytes());
    const Vector minus_sum = splat(end.step * static_cast<float>(end.start) / usual);
    for (int64_t at = 0; at < kPanelWidth; at += kLanes) {
      const Vector offset = hn::Mul(hn::Sub(load(zero_points + at), splat(usual)), load(scales + at));
      store(hn::MulAdd(minus_sum, offset, load(totals + at)), totals + at);
    }
  }
}

/// Rows [first, end), `kRows` at a time. `bias` has a whole panel's width.
template <class Dot, int kRows>
HWY_NOINLINE void multiply_narrow_tiles(const NarrowProduct& product, const float* bias, int64_t first, int64_t end,
                                        ChunkFetcher& shared_fetcher) {
  constexpr bool kIntegers = Dot::kKind != RowLayout::Kind::kBfloat16;
  const RowLayout& layout = product.layout;
  const NarrowPanel& panel = product.panel;
  const int64_t stride = layout.row_bytes();
  const int64_t block = kIntegers ? layout.block : layout.depth;
  const int64_t scales_step = panel.block < layout.depth ? kPanelWidth : 0;
  const int64_t output_stride = product.output_stride;
  ChunkFetcher fetcher = shared_fetcher;
  for (int64_t row = first; row < end; row += kRows) {
    float* const output = static_cast<float*>(product.output) + row * output_stride;
    const float* const residual = product.residual == nullptr ? nullptr : product.residual + row * output_stride;
    fetch_rows(output, output_stride, kRows, kPanelWidth);
    if (residual != nullptr) fetch_rows(residual, output_stride, kRows, kPanelWidth);

    HWY_ALIGN float totals[kRows * kPanelWidth];
    const std::byte* input = product.input + row * stride;
    const std::byte* weights = panel.words;
    for (int64_t done = 0, scales_at = 0; done < layout.depth; done += block, scales_at += scales_step) {
      const std::byte* const block_ends = input + block / kChunk * RowLayout::chunk_bytes(Dot::kKind);
      typename Dot::Sum sums[kRows][kTileVectors];
      BURNISH_UNROLL for (int i = 0; i < kRows; ++i) {
        BURNISH_UNROLL for (int v = 0; v < kTileVectors; ++v) {
          if constexpr (!kIntegers) {
            sums[i][v] = load(bias + v * kLanes);
          } else if constexpr (Dot::kNeedsStart) {
            sums[i][v] = splat_word(block_ends + i * stride + offsetof(RowLayout::BlockEnd, start));
          } else {
            sums[i][v] = hn::Zero(kWords);
          }
        }
      }
      for (; input != block_ends; input += RowLayout::chunk_bytes(Dot::kKind)) {
        fetcher.fetch();
        Dot::add_chunk(input, stride, weights, sums);
        weights += kChunk * Dot::kBits / 8 * kPanelWidth;
      }
      if constexpr (kIntegers) {
        input += sizeof(RowLayout::BlockEnd);
        if (panel.scales != nullptr) {
          const float* const scales = panel.scales + scales_at;
          add_scaled_block(sums, block_ends, stride, scales, done == 0 ? bias : totals, done == 0 ? 0 : kPanelWidth,
                           totals);
          if (panel.zero_points != nullptr)
            add_zero_points(layout, block_ends, kRows, scales, panel.zero_points + scales_at, totals);
          continue;
        }
      }
      BURNISH_UNROLL for (int i = 0; i < kRows; ++i) {
        BURNISH_UNROLL for (int v = 0; v < kTileVectors; ++v) {
          store(hn::BitCast(kFloats, sums[i][v]), totals + i * kPanelWidth + v * kLanes);
        }
      }
    }
    activate_rows(product.activation, {totals, residual, output, kRows, product.columns, output_stride, kPanelWidth});
  }
  shared_fetcher = fetcher;
}

template <class Dot>
void multiply_narrow_with(const NarrowProduct& product) {
  HWY_ALIGN float bias[kPanelWidth] = {};
  if (product.bias != nullptr) std::copy_n(product.bias, product.columns, bias);
  ChunkFetcher fetcher{product.upcoming,
                       ceil_div(kChunk * Dot::kBits / 8 * kPanelWidth, ceil_div(product.rows, kTileRows))};
  for_each_height(product.rows, [&]<int kRows>(int64_t first, int64_t end) {
    multiply_narrow_tiles<Dot, kRows>(product, bias, first, end, fetcher);
  });
}

inline void multiply_narrow(const NarrowProduct& product) {
  const bool nibbles = product.layout.weight_bits == 4;
  switch (product.layout.kind) {
    using enum RowLayout::Kind;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    case kBfloat16: return multiply_narrow_with<Bfloat16Dot>(product);
#endif
#if HWY_ARCH_ARM_A64 || (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3)
    case kBytes: return nibbles ? multiply_narrow_with<ByteDot<4>>(product) : multiply_narrow_with<ByteDot<8>>(product);
#endif
    case kStrands:
      return nibbles ? multiply_narrow_with<StrandDot<4, false>>(product)
                     : multiply_narrow_with<StrandDot<8, false>>(product);
    default: return multiply_narrow_with<StrandDot<8, true>>(product);
  }
}

}  // namespace burnish::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
