// Rows of the input times one panel of packed weights.
#if defined(BURNISH_SIMD_GEMM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_SIMD_GEMM_INL_H
#undef BURNISH_SIMD_GEMM_INL_H
#else
#define BURNISH_SIMD_GEMM_INL_H
#endif

#include <algorithm>

#include "runtime/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::HWY_NAMESPACE {

constexpr int64_t kPanelRowBytes = kPanelWidth * sizeof(float);
constexpr int kLinesPerPanelRow = (kPanelRowBytes + kLineBytes - 1) / kLineBytes;

/// Walks through the upcoming weights. The tiles take turns, so that memory is busy at an even pace throughout.
struct Fetcher {
  const char* next;
  int64_t step;  // In bytes, for each step of the depth.
  /// Between the streams of a product that waits on memory, which delivers more to several places at once.
  int64_t apart;
};

/// Rows [first, end) of a product with all of a panel's columns, `kRows` at a time.
template <int kRows, int kFetches>
HWY_NOINLINE void multiply_tiles(const PanelProduct& product, int64_t first, int64_t end, Fetcher& shared_fetcher) {
  const int64_t input_stride = product.input_stride;
  const int64_t stride = product.output_stride;
  const float* const panel_end = product.panel + product.depth * kPanelWidth;
  Fetcher fetcher = shared_fetcher;
  for (int64_t row = first; row < end; row += kRows) {
    float* const output = product.output + row * stride;
    const float* const residual = product.residual == nullptr ? nullptr : product.residual + row * stride;
    if (!product.resume) fetch_rows(output, stride, kRows, kPanelWidth);
    if (residual != nullptr) fetch_rows(residual, stride, kRows, kPanelWidth);

    Tile<kRows, kTileVectors> tile;
    const float* const start = product.resume ? output : product.bias;
    start != nullptr ? tile.read(start, product.resume ? stride : 0) : tile.clear();
    const float* input = product.input + row * input_stride;
    _Pragma("GCC unroll 2") for (const float* weights = product.panel; weights != panel_end; weights += kPanelWidth) {
      // Into the first cache, though they will wait in the second: asking for the second is 7% slower on Zen 5.
      BURNISH_UNROLL for (int line = 0; line < kFetches; ++line) hwy::Prefetch(fetcher.next + line * fetcher.apart);
      fetcher.next += fetcher.step;
      tile.multiply_add(input++, input_stride, weights);
    }

    const bool activates = product.activation != Activation::kNone;
    if (residual != nullptr && !activates) tile.add(residual, stride);
    tile.write(output, stride);
    if (activates) activate_rows(product.activation, {output, residual, output, kRows, kPanelWidth, stride});
  }
  shared_fetcher = fetcher;
}

inline void multiply_whole_panel(const PanelProduct& product) {
  const int64_t tiles = (product.rows + kTileRows - 1) / kTileRows;
  const int64_t row_bytes = kPanelWidth * product.upcoming_bits / 8;
  const int64_t step = (row_bytes + tiles - 1) / tiles;
  // Up to seven tiles still wait on memory.
  const int64_t streams = 2 * step > kLineBytes ? kLinesPerPanelRow : 1;
  Fetcher fetcher{static_cast<const char*>(product.upcoming), (step + streams - 1) / streams,
                  product.depth * row_bytes / streams};
  for_each_height(product.rows, [&]<int kRows>(int64_t first, int64_t end) {
    streams > 1 ? multiply_tiles<kRows, kLinesPerPanelRow>(product, first, end, fetcher)
                : multiply_tiles<kRows, 1>(product, first, end, fetcher);
  });
}

// The last panel of a matrix may be narrower than a tile, so it goes through a whole tile on the stack.
inline void multiply_narrow_panel(const PanelProduct& product) {
  const int64_t stride = product.output_stride;
  HWY_ALIGN float whole[kTileRows * kPanelWidth];
  for (int64_t first = 0; first < product.rows; first += kTileRows) {
    const int64_t rows = std::min(kTileRows, product.rows - first);
    float* const output = product.output + first * stride;
    std::ranges::fill(whole, 0.0F);
    for (int64_t row = 0; row < rows; ++row) {
      const float* const start = product.resume ? output + row * stride : product.bias;
      if (start != nullptr) std::copy_n(start, product.columns, whole + row * kPanelWidth);
    }
    multiply_whole_panel({.input = product.input + first * product.input_stride,
                          .input_stride = product.input_stride,
                          .rows = rows,
                          .panel = product.panel,
                          .depth = product.depth,
                          .output = whole,
                          .output_stride = kPanelWidth,
                          .columns = kPanelWidth,
                          .resume = true,
                          .upcoming = product.upcoming});
    for (int64_t row = 0; row < rows; ++row)
      std::copy_n(whole + row * kPanelWidth, product.columns, output + row * stride);
    const float* const residual = product.residual == nullptr ? nullptr : product.residual + first * stride;
    activate_rows(product.activation, {output, residual, output, rows, product.columns, stride});
  }
}

inline void multiply_panel(const PanelProduct& product) {
  product.columns < kPanelWidth ? multiply_narrow_panel(product) : multiply_whole_panel(product);
}

inline void gate(const PanelProduct& product, const float* factors, int64_t stride) {
  float* output = product.output;
  for (int64_t row = product.rows; row > 0; --row, output += product.output_stride, factors += stride) {
    for (int64_t at = 0, left = product.columns; left > 0; at += kLanes, left -= kLanes) {
      store(hn::Mul(load(output + at, left), load(factors + at, left)), output + at, left);
    }
  }
}

}  // namespace burnish::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
