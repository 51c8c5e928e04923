#pragma once

// Kernels on 8-bit integers. Each gives exactly what its operator's reference does.
#include <memory>

#include "base/cpu.h"
#include "ir/operator.h"
#include "runtime/kernel.h"

namespace burnish::cpu {

/// sums[row][column] -= row_sums[row] * right_zeros[column] + left_zero * column_sums[column]. The columns' arrays have
/// a whole panel's width.
struct ZeroPointTerms {
  int32_t* sums;
  int64_t stride;
  int64_t rows;
  int64_t columns;
  const int32_t* row_sums;
  int32_t left_zero;
  const int32_t* column_sums;
  const int32_t* right_zeros;
};

struct Bounds {
  float least = 0;
  float most = 0;
  bool finite = true;
};

struct QuantizedRoutines {
  void (*take_off_zero_points)(const ZeroPointTerms&);
  /// Of zero and the elements.
  Bounds (*bounds_of)(const float* input, int64_t count);
  /// output = input / scale, rounded to even, plus zero_point, saturated. The quotients are small and finite.
  void (*quantize)(const float* input, float scale, uint8_t zero_point, int64_t count, uint8_t* output);
};

const QuantizedRoutines& quantized_routines_for(Isa isa);

/// MatMulInteger with one zero point on the left, and one or one for each column on the right. `constant_right` is the
/// right operand where it and its zero points are constant, and else absent.
std::unique_ptr<Kernel> make_integer_matmul(Isa isa, const TensorView& constant_right, const TensorView& zero_points);

/// `definition` is DynamicQuantizeLinear, whose reference chooses the scale and zero point.
std::unique_ptr<Kernel> make_dynamic_quantize(Isa isa, const Operator& definition);

}  // namespace burnish::cpu
