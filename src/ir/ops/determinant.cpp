#include <cmath>

#include "ir/ops/families.h"
#include "ir/ops/support.h"

namespace burnish::ops {
namespace {

Types infer_determinant(const TypeQuery& query) {
  const TensorType& x = query.inputs[0];
  expect_floating(x);
  expect_same_size(x.dim(-2), x.dim(-1), "the side of a square matrix");
  return {{x.dtype, Shape(x.dims().begin(), x.dims().end() - 2)}};
}

// By Gaussian elimination with partial pivoting, which overwrites the matrix.
double determinant_of(double* matrix, int64_t size) {
  const auto row = [&](int64_t index) { return matrix + index * size; };
  double product = 1;
  for (int64_t k = 0; k < size; ++k) {
    int64_t pivot = k;
    for (int64_t i = k + 1; i < size; ++i) {
      if (std::abs(row(i)[k]) > std::abs(row(pivot)[k]) || std::isnan(row(i)[k])) pivot = i;
    }
    if (row(pivot)[k] == 0) return 0;
    if (pivot != k) std::swap_ranges(row(k), row(k + 1), row(pivot));
    product *= pivot == k ? row(k)[k] : -row(k)[k];
    for (int64_t i = k + 1; i < size; ++i) {
      const double factor = row(i)[k] / row(k)[k];
      for (int64_t j = k + 1; j < size; ++j) row(i)[j] -= factor * row(k)[j];
    }
  }
  return product;
}

void run_determinant(const Invocation& call) {
  const Tensor matrices = Tensor::cast_of(call.inputs[0], DType::kFloat64);
  const int64_t size = matrices.shape.back();
  for (int64_t i = 0; i < call.outputs[0].count(); ++i) {
    Line<double>{call.outputs[0], 0, 1}.store(
        i, determinant_of(matrices.elements<double>().data() + i * size * size, size));
  }
}

}  // namespace

std::vector<Operator> determinant() {
  return {{.name = "Det", .infer = infer_determinant, .reference = run_determinant}};
}

}  // namespace burnish::ops
