#include "ir/constant_slice.h"

#include "base/error.h"
#include "ir/piecewise.h"

namespace burnish {

ConstantPtr sliced(ConstantPtr source, int64_t axis, int64_t first, int64_t count) {
  Extents shape = source->shape();
  const DType dtype = source->dtype();
  const bool has_axis = axis == 0 ? shape.rank() > 0 : axis == 1 && shape.rank() == 2;
  if (!has_axis || first < 0 || count < 0 || count > shape[axis] - first || is_packed(dtype)) {
    fail("cannot take {} indices from {} on along axis {} of {}{}", count, first, axis, dtype, shape);
  }
  if (count == shape[axis]) return source;
  shape[axis] = count;
  if (const auto* cast = std::get_if<recipe::Cast>(&source->recipe())) {
    return Constant::cast(sliced(cast->source, axis, first, count), dtype);
  }
  if (const auto* stored = std::get_if<recipe::Stored>(&source->recipe()); stored != nullptr && axis == 0) {
    recipe::Stored view = *stored;
    view.tensor.data = view.tensor.bytes() + byte_size(dtype, first * source->columns());
    view.tensor.shape = shape;
    return std::make_shared<const Constant>(dtype, shape, std::move(view));
  }
  return piecewise(dtype, shape, {source}, [=](Constant::Window window, std::byte* target, int64_t stride) {
    (axis == 0 ? window.row : window.column) += first;
    source->read(window, target, stride);
  });
}

}  // namespace burnish
