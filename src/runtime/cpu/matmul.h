#pragma once

// The general fp32 matrix product, whose operands need not be constant.
#include <memory>

#include "base/cpu.h"
#include "runtime/cpu/batched_product.h"
#include "runtime/kernel.h"

namespace burnish::cpu {

/// Elements at any distance from each other. For the routines, one of the strides is 1.
struct StridedMatrix {
  const float* start;
  int64_t row_stride;
  int64_t column_stride;

  StridedMatrix from(int64_t row, int64_t column) const {
    return {start + row * row_stride + column * column_stride, row_stride, column_stride};
  }
  StridedMatrix transposed() const { return {start, column_stride, row_stride}; }
};

/// output [rows, columns] (+)= left [rows, depth] times right [depth, columns], for at most a panel's columns.
struct BlockProduct {
  StridedMatrix left;
  const float* right;  // Each row can be read for a whole panel's width.
  int64_t right_stride;
  float* output;
  int64_t output_stride;
  int64_t rows;
  int64_t depth;
  int64_t columns;
  bool resume;
};

struct MatMulRoutines {
  int64_t panel_width;
  /// Fills a panel [depth, panel_width].
  void (*pack)(const StridedMatrix& source, int64_t depth, int64_t columns, float* panel);
  void (*multiply)(const BlockProduct&);
  /// output [rows] = matrix [rows, depth] times vector [depth]
  void (*multiply_vector)(const StridedMatrix& matrix, const float* vector, int64_t rows, int64_t depth, float* output);
};

const MatMulRoutines& matmul_routines_for(Isa isa);

struct MatMulSettings {
  BatchedProduct::Transposed transposed;
  /// As in Gemm: the result is alpha times the product, plus beta times the third input, if there is one.
  float alpha = 1;
  float beta = 0;
};

/// `constant_right` is the right operand if that is constant, and else absent.
std::unique_ptr<Kernel> make_matmul(Isa isa, const MatMulSettings& settings, const TensorView& constant_right);

}  // namespace burnish::cpu
