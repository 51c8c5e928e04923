// Sparse tensors, whose indices a file may give in either of two forms and in any order.
#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "formats/onnx/tensor_reader.h"

namespace burnish::onnx {
namespace {

/// Strings are held in full, so a short file must not be able to ask for any number of them.
constexpr int64_t kMaxSparseStrings = 1 << 20;

std::vector<int64_t> positions_of(const Constant& indices, int64_t count, const Extents& shape) {
  const bool coordinates = indices.shape() == Extents{count, shape.rank()};
  const DType dtype = indices.dtype();
  if ((!coordinates && indices.shape() != Extents{count}) || !is_real(dtype) || is_floating(dtype) ||
      is_packed(dtype)) {
    fail("{}{} cannot be the indices of {} values in the shape {}", dtype, indices.shape(), count, shape);
  }
  const Tensor numbers = indices.materialize();
  const Extents sizes = coordinates ? shape : Extents{shape.count()};
  std::vector<int64_t> positions(count);
  int64_t next = 0;
  for (int64_t& position : positions) {
    for (const int64_t size : sizes) {
      const int64_t index = numbers.integer_at(next++);
      if (index < 0 || index >= size) fail("the index {} is outside the shape {}", index, shape);
      position = position * size + index;
    }
  }
  return positions;
}

void copy_element(const TensorView& source, int64_t from, const TensorView& target, int64_t to) {
  const int64_t bits = bit_width(source.dtype);
  if (bits % 8 == 0) {
    std::memcpy(target.bytes() + to * bits / 8, source.bytes() + from * bits / 8, bits / 8);
    return;
  }
  for (int64_t bit = from * bits, place = to * bits; bit < (from + 1) * bits; ++bit, ++place) {
    target.bytes()[place / 8] |= (source.bytes()[bit / 8] >> bit % 8 & std::byte{1}) << place % 8;
  }
}

// For the element types that `recipe::Sparse` does not take.
ConstantPtr spread(const Extents& shape, const ConstantPtr& values, const std::vector<int64_t>& positions) {
  if (const auto* given = std::get_if<recipe::Strings>(&values->recipe())) {
    if (shape.count() > kMaxSparseStrings) fail("it may have at most {} strings", kMaxSparseStrings);
    recipe::Strings all{std::vector<std::string>(shape.count())};
    for (size_t i = 0; i < positions.size(); ++i) all.elements[positions[i]] = given->elements[i];
    return std::make_shared<const Constant>(DType::kString, shape, std::move(all));
  }
  return Constant::computed(values->dtype(), shape, {values}, [positions](auto sources, const TensorView& result) {
    std::memset(result.data, 0, result.size_bytes());
    for (int64_t i = 0; i < std::ssize(positions); ++i) copy_element(sources[0], i, result, positions[i]);
  });
}

}  // namespace

ConstantPtr sparse_constant(const Extents& shape, ConstantPtr values, const Constant& indices) {
  const DType dtype = values->dtype();
  byte_size(dtype, shape.count());  // Refuses a size that overflows.
  if (values->shape().rank() != 1) fail("its values have the shape {}, not that of a vector", values->shape());
  const int64_t count = values->shape()[0];
  const std::vector<int64_t> positions = positions_of(indices, count, shape);
  std::vector<int64_t> sorted = positions;
  std::ranges::sort(sorted);
  if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end()) {
    fail("it has two values at position {}", *twice);
  }
  if (is_packed(dtype) || !is_real(dtype)) return spread(shape, values, positions);
  if (sorted != positions) {
    std::vector<int64_t> ranks(count);
    for (int64_t i = 0; i < count; ++i) ranks[i] = std::ranges::lower_bound(sorted, positions[i]) - sorted.begin();
    values = Constant::of(spread({count}, values, ranks)->materialize());
  }
  recipe::Sparse sparse{std::move(values), Constant::of(Tensor::of<int64_t>({count}, sorted))};
  return std::make_shared<const Constant>(dtype, shape, std::move(sparse));
}

}  // namespace burnish::onnx
