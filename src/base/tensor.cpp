#include "base/tensor.h"

#include "base/convert.h"
#include "base/error.h"
#include "base/memory.h"

namespace burnish {

int64_t TensorView::integer_at(int64_t index) const {
  int64_t value = 0;
  convert(dtype, bytes() + byte_size(dtype, index), 1, DType::kInt64, &value, 1);
  return value;
}

double TensorView::real_at(int64_t index) const {
  double value = 0;
  convert(dtype, bytes() + byte_size(dtype, index), 1, DType::kFloat64, &value, 1);
  return value;
}

void TensorView::expect(DType wanted) const {
  if (dtype != wanted) fail("expected {} elements, got {}", wanted, dtype);
}

Tensor Tensor::allocate(DType dtype, const Extents& shape) {
  std::shared_ptr<std::byte> block = burnish::allocate(byte_size(dtype, shape.count()));
  return {{dtype, shape, block.get()}, block};
}

Tensor Tensor::copy_of(const TensorView& view) { return cast_of(view, view.dtype); }

Tensor Tensor::cast_of(const TensorView& view, DType dtype) {
  Tensor result = allocate(dtype, view.shape);
  convert(view.dtype, view.data, 1, dtype, result.data, view.count());
  return result;
}

Tensor Tensor::copy_elements(const TensorView& view, int64_t available) {
  if (available != view.count()) fail("{} values do not fill the shape {}", available, view.shape);
  return copy_of(view);
}

}  // namespace burnish
