#pragma once

// Kernels on 8-bit integers. Each gives exactly what its operator's reference does.
#include <memory>

#include "base/cpu.h"
#include "ir/operator.h"
#include "runtime/kernel.h"

namespace burnish::cpu {

/// output [rows, columns] = left [rows, 2 * pairs] times one panel [pairs, panel_width, 2]. The operands have had their
/// zero points taken off, which needs 9 bits; no product or pair of products then saturates.
struct IntegerBlockProduct {
  const int16_t* left;
  const int16_t* panel;
  int32_t* output;
  int64_t output_stride;
  int64_t rows;
  int64_t pairs;
  int64_t columns;
};

struct Bounds {
  float least = 0;
  float most = 0;
  bool finite = true;
};

struct QuantizedRoutines {
  int64_t panel_width;
  /// output = input - zero_point, for bytes of type `dtype`.
  void (*widen)(DType dtype, const void* input, int16_t zero_point, int64_t count, int16_t* output);
  void (*multiply)(const IntegerBlockProduct&);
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
