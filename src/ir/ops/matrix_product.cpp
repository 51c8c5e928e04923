#include "ir/ops/matrix_product.h"

#include "ir/ops/map.h"

namespace burnish::ops {
namespace {

Extents leading(const Extents& shape, int rank) { return Extents(std::span(shape.begin(), std::max(rank, 0))); }

template <class Wide>
void multiply_as(const TensorView& a, const TensorView& b, const TensorView& output) {
  const int a_rank = a.shape.rank();
  const int b_rank = b.shape.rank();
  const int64_t rows = a_rank == 1 ? 1 : a.shape[a_rank - 2];
  const int64_t depth = a.shape.back();
  const int64_t columns = b_rank == 1 ? 1 : b.shape.back();
  expect_same_size(depth, b.shape[std::max(b_rank - 2, 0)], "the inner size");
  const Extents batch = leading(output.shape, std::max(a_rank, b_rank) - 2);
  const Extents a_strides = broadcast_strides(leading(a.shape, a_rank - 2), batch);
  const Extents b_strides = broadcast_strides(leading(b.shape, b_rank - 2), batch);
  const Wide* const a_data = a.elements<Wide>().data();
  const Wide* const b_data = b.elements<Wide>().data();
  std::vector<Wide> sums(columns);
  const int64_t all_rows = output.count() / columns;
  for (int64_t row = 0; row < all_rows; ++row) {
    const Wide* left = a_data + (offset_at(row / rows, batch, batch.rank(), a_strides) * rows + row % rows) * depth;
    const Wide* right = b_data + offset_at(row / rows, batch, batch.rank(), b_strides) * depth * columns;
    std::ranges::fill(sums, 0);
    for (int64_t k = 0; k < depth; ++k, right += columns) {
      const Wide factor = left[k];
      for (int64_t column = 0; column < columns; ++column)
        sums[column] = plus(sums[column], times(factor, right[column]));
    }
    convert(dtype_of<Wide>(), sums.data(), 1, output.dtype, Line<Wide>{output, 0, columns}.address(row), columns);
  }
}

}  // namespace

std::optional<Shape> product_shape(const TensorType& a, const TensorType& b) {
  if (!a.shape || !b.shape) return std::nullopt;
  if (a.rank() == 0 || b.rank() == 0) fail("expected operands of rank 1 or more, got {} and {}", a, b);
  expect_same_size(a.dim(-1), b.dim(b.rank() == 1 ? 0 : -2), "the inner size");
  const auto batch = [](const Shape& shape) {
    return Shape(shape.begin(), shape.end() - std::min<int64_t>(std::ssize(shape), 2));
  };
  Shape shape = broadcast(batch(a.dims()), batch(b.dims()));
  if (a.rank() > 1) shape.push_back(a.dim(-2));
  if (b.rank() > 1) shape.push_back(b.dim(-1));
  return shape;
}

void multiply(const TensorView& a, const TensorView& b, const TensorView& output) {
  is_floating(a.dtype) ? multiply_as<double>(a, b, output) : multiply_as<int64_t>(a, b, output);
}

}  // namespace burnish::ops
