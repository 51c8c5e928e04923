#include "runtime/cpu/matmul.h"

#include "runtime/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/simd/matmul.cpp"
#include <hwy/foreach_target.h>

#include "runtime/cpu/simd/attention-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::HWY_NAMESPACE {
namespace {

void pack(const StridedMatrix& source, int64_t depth, int64_t columns, float* panel) {
  if (source.column_stride != 1) {
    return transpose_scaled(source.start, source.column_stride, columns, depth, 1, panel, kPanelWidth);
  }
  const float* row = source.start;
  for (int64_t k = 0; k < depth; ++k, row += source.row_stride, panel += kPanelWidth) {
    BURNISH_UNROLL for (int64_t at = 0; at < kPanelWidth; at += kLanes) {
      store(at < columns ? load(row + at, columns - at) : splat(0), panel + at);
    }
  }
}

template <int kRows, int kVectors>
HWY_NOINLINE void multiply_tiles(const BlockProduct& product, int64_t first, int64_t end) {
  constexpr int64_t kWidth = kVectors * kLanes;
  const auto [all_left, all_right, right_stride, all_output, stride, rows, depth, columns, resume] = product;
  const float* const right_end = all_right + depth * right_stride;
  for (int64_t row = first; row < end; row += kRows) {
    float* const output = all_output + row * stride;
    Tile<kRows, kVectors> tile;
    tile.clear();
    const float* left = all_left.start + row * all_left.row_stride;
    _Pragma("GCC unroll 2") for (const float* right = all_right; right != right_end; right += right_stride) {
      tile.multiply_add(left, all_left.row_stride, right);
      left += all_left.column_stride;
    }
    if (columns == kWidth) {
      if (resume) tile.add(output, stride);
      tile.write(output, stride);
      continue;
    }
    HWY_ALIGN float whole[kRows * kWidth];
    tile.write(whole, kWidth);
    for (int64_t i = 0; i < kRows; ++i) {
      for (int64_t at = 0; at < columns; at += kLanes) {
        float* const to = output + i * stride + at;
        store(hn::Add(load(whole + i * kWidth + at), resume ? load(to, columns - at) : splat(0)), to, columns - at);
      }
    }
  }
}

template <int kVectors>
void multiply_rows(const BlockProduct& product) {
  const int64_t whole = product.rows / kTileRows * kTileRows;
  multiply_tiles<kTileRows, kVectors>(product, 0, whole);
  if (whole == product.rows) return;
  with_constant<kTileRows - 1>(product.rows - whole,
                               [&]<int kRows>() { multiply_tiles<kRows, kVectors>(product, whole, product.rows); });
}

void multiply(const BlockProduct& product) {
  with_constant<kTileVectors>(ceil_div(product.columns, kLanes),
                              [&]<int kVectors>() { multiply_rows<kVectors>(product); });
}

// Each of these takes several lines of the matrix at once, so that additions do not wait for each other.
template <int kLines>
void dot_rows(const float* matrix, int64_t stride, const float* vector, int64_t depth, float* output) {
  Tile<kLines, 1> tile;
  tile.clear();
  for (int64_t k = 0; k < depth; k += kLanes) {
    const Vector factors = load(vector + k, depth - k);
    BURNISH_UNROLL for (int line = 0; line < kLines; ++line) {
      tile.sums[line][0] = hn::MulAdd(load(matrix + line * stride + k, depth - k), factors, tile.sums[line][0]);
    }
  }
  BURNISH_UNROLL for (int line = 0; line < kLines; ++line) output[line] = hn::ReduceSum(kFloats, tile.sums[line][0]);
}

template <int kLines>
void add_columns(const float* matrix, int64_t stride, const float* vector, int64_t rows, float* output) {
  for (int64_t at = 0; at < rows; at += kLanes) {
    Vector sums = splat(0);
    BURNISH_UNROLL for (int line = 0; line < kLines; ++line) {
      sums = hn::MulAdd(load(matrix + line * stride + at, rows - at), splat(vector[line]), sums);
    }
    store(hn::Add(sums, load(output + at, rows - at)), output + at, rows - at);
  }
}

void multiply_vector(const StridedMatrix& matrix, const float* vector, int64_t rows, int64_t depth, float* output) {
  constexpr int kLines = 6;
  int64_t at = 0;
  if (matrix.column_stride == 1) {
    const int64_t stride = matrix.row_stride;
    for (; at + kLines <= rows; at += kLines)
      dot_rows<kLines>(matrix.start + at * stride, stride, vector, depth, output + at);
    for (; at < rows; ++at) dot_rows<1>(matrix.start + at * stride, stride, vector, depth, output + at);
    return;
  }
  const int64_t stride = matrix.column_stride;
  std::fill_n(output, rows, 0.0F);
  for (; at + kLines <= depth; at += kLines)
    add_columns<kLines>(matrix.start + at * stride, stride, vector + at, rows, output);
  for (; at < depth; ++at) add_columns<1>(matrix.start + at * stride, stride, vector + at, rows, output);
}

constexpr MatMulRoutines kMatMulRoutines = {kPanelWidth, pack, multiply, multiply_vector};

}  // namespace
}  // namespace burnish::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish::cpu {

const MatMulRoutines& matmul_routines_for(Isa isa) { return BURNISH_FOR_ISA(isa, kMatMulRoutines); }

}  // namespace burnish::cpu
#endif
