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

/// With more rows it is cheaper to unpack a panel's weights once, than in each tile with few registers to spare.
constexpr int kMostRowsOnPacked = 4;

/// Asks for a tile's share of the upcoming weights with each chunk, so that memory is busy at an even pace.
struct ChunkFetcher {
  /// Where memory sets the pace, it delivers more to several places at once than to one.
  static constexpr int64_t kStreams = 8;

  const std::byte* next;
  int64_t step;
  /// The distance between streams, or zero for one stream.
  int64_t apart = 0;

  HWY_INLINE void fetch() {
    const bool spreads = apart > 0;
    for (int64_t at = 0; at < step; at += kLineBytes) {
      if (!spreads) hwy::Prefetch(next + at);
      BURNISH_UNROLL for (int64_t stream = 0; spreads && stream < kStreams; ++stream)
          hwy::Prefetch(next + at + stream * apart);
    }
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
  const int64_t stored_bits = Dot::kBits == 16 ? 16 : product.layout.weight_bits;
  const int64_t chunk_bytes = kChunk * stored_bits / 8 * kPanelWidth;
  ChunkFetcher fetcher{product.upcoming, ceil_div(chunk_bytes, ceil_div(product.rows, kTileRows))};
  if (product.rows <= kMostRowsOnPacked || fetcher.step >= ChunkFetcher::kStreams * kLineBytes / 2) {
    fetcher.step = ceil_div(fetcher.step, ChunkFetcher::kStreams);
    fetcher.apart = chunk_bytes * (product.layout.depth / kChunk) / ChunkFetcher::kStreams;
  }
  if (product.rows <= kMostRowsOnPacked) {
    if (product.panel.scales != nullptr) fetch_rows(product.panel.scales, 0, 1, kPanelWidth);
    if (product.bias != nullptr) fetch_rows(product.bias + product.columns, 0, 1, kPanelWidth);
  }
  const auto multiply = [&]<int kRows>(int64_t first, int64_t end) {
    multiply_narrow_tiles<Dot, kRows>(product, bias, first, end, fetcher);
  };
  if constexpr (Dot::kBits < 8) {
    with_constant<kMostRowsOnPacked>(product.rows, [&]<int kRows>() { multiply.template operator()<kRows>(0, kRows); });
  } else {
    for_each_height(product.rows, multiply);
  }
}

/// Calls `work.template operator()<bits>()`, for 4, 5 or 6 of them.
template <class Work>
HWY_INLINE void with_packed_bits(int64_t bits, const Work& work) {
  with_constant<3>(bits - 3, [&]<int kExtra>() { work.template operator()<3 + kExtra>(); });
}

/// To a byte for each weight, with `raise` added.
template <int kBits>
HWY_NOINLINE void unpack_panel(const std::byte* words, int64_t depth, uint8_t raise, std::byte* bytes) {
  const Words raises = hn::BitCast(kWords, hn::Set(kUnsignedBytes, raise));
  for (int64_t done = 0; done < depth; done += kChunk, words += kBits * kWordRowBytes) {
    BURNISH_UNROLL for (int step = 0; step < kChunk / kWordBytes; ++step, bytes += kWordRowBytes) {
      BURNISH_UNROLL for (int v = 0; v < kTileVectors; ++v) {
        const Words weights = weights_at<kBits>(words, step, v);
        hn::StoreU(HWY_ARCH_X86 ? weights : hn::Add(weights, raises), kWords,
                   reinterpret_cast<int32_t*>(bytes) + v * kLanes);
      }
    }
  }
}

/// On weights of a byte each, which packed ones become first.
template <class Dot>
void multiply_bytes_with(NarrowProduct product) {
  if (const int64_t bits = product.layout.weight_bits; bits < 8) {
    // A dot product that takes the zero point off each byte takes off that of 8 bits.
    const bool raises = Dot::kKind == RowLayout::Kind::kBytes && !Dot::kNeedsStart;
    with_packed_bits(bits, [&]<int kBits>() {
      unpack_panel<kBits>(product.panel.words, product.layout.depth, raises ? 128 - (1 << (kBits - 1)) : 0,
                          product.unpacked);
    });
    product.panel.words = product.unpacked;
  }
  multiply_narrow_with<Dot>(product);
}

template <template <int> class Dot>
void multiply_integers_with(const NarrowProduct& product) {
  if (product.layout.weight_bits == 8 || product.rows > kMostRowsOnPacked) return multiply_bytes_with<Dot<8>>(product);
  with_packed_bits(product.layout.weight_bits, [&]<int kBits>() { multiply_narrow_with<Dot<kBits>>(product); });
}

template <int kBits>
using WholeStrandDot = StrandDot<kBits, false>;

inline void multiply_narrow(const NarrowProduct& product) {
  switch (product.layout.kind) {
    using enum RowLayout::Kind;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    case kBfloat16: return multiply_narrow_with<Bfloat16Dot>(product);
#endif
#if HWY_ARCH_ARM_A64 || (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3)
    case kBytes: return multiply_integers_with<ByteDot>(product);
#endif
    case kStrands: return multiply_integers_with<WholeStrandDot>(product);
    default: return multiply_bytes_with<StrandDot<8, true>>(product);
  }
}

}  // namespace burnish::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
