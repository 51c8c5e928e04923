// A few rows of the input times one panel of weights that comes from memory.
//
// A request to memory holds one of the first cache's few miss buffers, and so does each line that a tile reads from the
// second cache. So all tiles take a slice of the panel while it is in the first, and leave those buffers to memory.
#if defined(BURNISH_SIMD_STREAMED_GEMM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_SIMD_STREAMED_GEMM_INL_H
#undef BURNISH_SIMD_STREAMED_GEMM_INL_H
#else
#define BURNISH_SIMD_STREAMED_GEMM_INL_H
#endif

#include <algorithm>

#include "base/arithmetic.h"
#include "runtime/cpu/simd/gemm-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::HWY_NAMESPACE {

// Memory delivers more to several places at once.
constexpr int kStreams = 4;
// This one and the next fill the first cache.
constexpr int64_t kSliceBytes = 24 << 10;

/// Adds a slice's products to one tile's sums. Each stream is asked once in `kPeriod` steps of the depth.
template <int kRows, int kPeriod>
HWY_INLINE void add_slice(const float* input, int64_t input_stride, const float* weights, int64_t depth, float* sums,
                          Fetcher& fetcher) {
  constexpr int kFetches = kStreams / kPeriod;
  Tile<kRows, kTileVectors> tile;
  tile.read(sums, kPanelWidth);
  for (; depth >= kStreams; depth -= kStreams) {
    BURNISH_UNROLL for (int k = 0; k < kStreams; ++k, weights += kPanelWidth) {
      BURNISH_UNROLL for (int line = 0; line < kFetches; ++line) {
        hwy::Prefetch(fetcher.next + (k % kPeriod * kFetches + line) * fetcher.apart);
      }
      if (k % kPeriod == kPeriod - 1) fetcher.next += fetcher.step;
      tile.multiply_add(input++, input_stride, weights);
    }
  }
  for (; depth > 0; --depth, weights += kPanelWidth) tile.multiply_add(input++, input_stride, weights);
  tile.write(sums, kPanelWidth);
}

/// The first `taller` tiles have `kRows` rows, and the others one fewer. Of several tiles, none is under half full.
template <int kRows, int kPeriod>
HWY_NOINLINE void add_slices(const PanelProduct& product, int64_t tiles, int64_t taller, float* sums) {
  // A single tile reads each weight once, so its slices only bound how far ahead it asks.
  const int64_t slices = ceil_div(product.depth * kPanelRowBytes, tiles > 1 ? kSliceBytes : 4 * kSliceBytes);
  const int64_t slice = round_up(ceil_div(product.depth, slices), kStreams);
  const int64_t step = ceil_div(kPeriod * kPanelRowBytes / kStreams, tiles);
  const int64_t stride = product.input_stride;
  for (int64_t k = 0; k < product.depth; k += slice) {
    const int64_t depth = std::min(slice, product.depth - k);
    const float* const weights = product.panel + k * kPanelWidth;
    const void* const ahead = k + depth < product.depth ? weights + depth * kPanelWidth : product.upcoming;
    Fetcher fetcher{static_cast<const char*>(ahead), step, slice * kPanelRowBytes / kStreams};
    int64_t row = 0;
    for (; row < taller * kRows; row += kRows) {
      add_slice<kRows, kPeriod>(product.input + row * stride + k, stride, weights, depth, sums + row * kPanelWidth,
                                fetcher);
    }
    if constexpr (kRows > kTileRows / 2) {
      for (; row < product.rows; row += kRows - 1) {
        add_slice<kRows - 1, kPeriod>(product.input + row * stride + k, stride, weights, depth,
                                      sums + row * kPanelWidth, fetcher);
      }
    }
  }
}

inline void multiply_streamed_panel(const PanelProduct& product) {
  if (product.columns < kPanelWidth) return multiply_narrow_panel(product);
  // Side by side, since the output's rows may all fall into the same sets of the cache.
  HWY_ALIGN float sums[kStreamedRows * kPanelWidth];
  const int64_t rows = product.rows;
  const int64_t stride = product.output_stride;
  Tile<1, kTileVectors> start;
  product.bias != nullptr ? start.read(product.bias, 0) : start.clear();
  for (int64_t row = 0; row < rows; ++row) start.write(sums + row * kPanelWidth, 0);
  fetch_rows(product.output, stride, rows, kPanelWidth);
  if (product.residual != nullptr) fetch_rows(product.residual, stride, rows, kPanelWidth);

  const int64_t tiles = ceil_div(rows, kTileRows);
  const int64_t height = ceil_div(rows, tiles);
  const int64_t taller = rows - (height - 1) * tiles;
  // In how many steps of the depth a stream moves on by a line. Asking more often only costs instructions.
  const int64_t steps_for_a_line = tiles * kStreams / kLinesPerPanelRow;
  with_constant<kTileRows>(height, [&]<int kRows>() {
    if constexpr (kLinesPerPanelRow > 1) {
      if (steps_for_a_line < 2) return add_slices<kRows, 1>(product, tiles, taller, sums);
      if (steps_for_a_line < 4) return add_slices<kRows, 2>(product, tiles, taller, sums);
    }
    add_slices<kRows, 4>(product, tiles, taller, sums);
  });
  activate_rows(product.activation, {sums, product.residual, product.output, rows, kPanelWidth, stride, kPanelWidth});
}

}  // namespace burnish::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
