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

/// One register tile's share of a PanelProduct, with all of its columns.
struct TileProduct {
  const float* input;
  int64_t input_stride;
  const float* panel;
  int64_t depth;
  const float* start;  // Null for zeros.
  int64_t start_stride;
  const float* addend;  // Optional.
  float* output;
  int64_t output_stride;
  const char* upcoming;
  int64_t upcoming_step;  // The bytes to fetch for each step of the depth.
};

template <int kRows, int kFetches>
HWY_NOINLINE void multiply_tile(const TileProduct& product) {
  Tile<kRows, kTileVectors> tile;
  product.start != nullptr ? tile.read(product.start, product.start_stride) : tile.clear();
  const float* input = product.input;
  const int64_t input_stride = product.input_stride;
  const char* upcoming = product.upcoming;
  const int64_t upcoming_step = product.upcoming_step;
  const float* const end = product.panel + product.depth * kPanelWidth;
  for (const float* weights = product.panel; weights != end; weights += kPanelWidth) {
    // Into the first cache, though they will wait in the second: asking for the second is 7% slower on Zen 5.
    BURNISH_UNROLL for (int line = 0; line < kFetches; ++line) hwy::Prefetch(upcoming + line * kLineBytes);
    upcoming += upcoming_step;
    tile.multiply_add(input++, input_stride, weights);
  }
  if (product.addend != nullptr) tile.add(product.addend, product.output_stride);
  tile.write(product.output, product.output_stride);
}

inline void multiply_tile(int64_t rows, const TileProduct& product) {
  with_constant<kTileRows>(rows, [&]<int kRows>() {
    product.upcoming_step > kLineBytes ? multiply_tile<kRows, kLinesPerPanelRow>(product)
                                       : multiply_tile<kRows, 1>(product);
  });
}

// The last panel of a matrix may be narrower than a tile, so it goes through a whole tile on the stack.
inline void multiply_narrow_tile(int64_t rows, int64_t columns, TileProduct product) {
  HWY_ALIGN float whole[kTileRows * kPanelWidth] = {};
  for (int64_t row = 0; product.start != nullptr && row < rows; ++row) {
    std::copy_n(product.start + row * product.start_stride, columns, whole + row * kPanelWidth);
  }
  float* const output = product.output;
  const int64_t output_stride = product.output_stride;
  product.start = product.output = whole;
  product.start_stride = product.output_stride = kPanelWidth;
  multiply_tile(rows, product);
  for (int64_t row = 0; row < rows; ++row)
    std::copy_n(whole + row * kPanelWidth, columns, output + row * output_stride);
}

inline void multiply_panel(const PanelProduct& product) {
  const int64_t tiles = (product.rows + kTileRows - 1) / kTileRows;
  const bool narrow = product.columns < kPanelWidth;
  const bool in_registers = !narrow && product.activation == Activation::kNone;
  // The tiles take turns to fetch the upcoming weights, so that memory is busy at an even pace throughout.
  const int64_t upcoming_step = (kPanelRowBytes + tiles - 1) / tiles;
  for (int64_t tile = 0, row = 0; tile < tiles; ++tile) {
    // Even heights, since a tile of one or two rows cannot keep the multipliers busy.
    const int64_t rows = (product.rows - row + tiles - tile - 1) / (tiles - tile);
    float* const output = product.output + row * product.output_stride;
    const float* const residual =
        product.residual == nullptr ? nullptr : product.residual + row * product.output_stride;
    const TileProduct piece{
        .input = product.input + row * product.input_stride,
        .input_stride = product.input_stride,
        .panel = product.panel,
        .depth = product.depth,
        .start = product.resume ? output : product.bias,
        .start_stride = product.resume ? product.output_stride : 0,
        .addend = in_registers ? residual : nullptr,
        .output = output,
        .output_stride = product.output_stride,
        .upcoming = reinterpret_cast<const char*>(product.upcoming) + tile * upcoming_step * product.depth,
        .upcoming_step = upcoming_step};
    if (!product.resume) fetch_rows(output, product.output_stride, rows, product.columns);
    if (residual != nullptr) fetch_rows(residual, product.output_stride, rows, product.columns);
    narrow ? multiply_narrow_tile(rows, product.columns, piece) : multiply_tile(rows, piece);
    if (!in_registers) {
      activate_rows(product.activation, {output, residual, output, rows, product.columns, product.output_stride});
    }
    row += rows;
  }
}

}  // namespace burnish::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
