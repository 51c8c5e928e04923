#include "ir/stream_ahead.h"

#include <algorithm>
#include <array>
#include <future>

#include "base/interrupt.h"
#include "ir/computed_work.h"

namespace burnish {
namespace {

// A piece of a transposed matrix takes a little of every row of its source, and so must be large to take whole lines.
constexpr int64_t kPieceBytes = 8 << 20;

}  // namespace

void stream_ahead(const Constant& constant, FunctionRef<void(const TensorView&)> sink) {
  const bool in_place = std::holds_alternative<recipe::Stored>(constant.recipe());
  if (in_place || whole_work(constant) != nullptr || constant.size_bytes() <= kPieceBytes) return constant.stream(sink);
  const DType dtype = constant.dtype();
  const int64_t columns = constant.columns();
  const int64_t step = std::max<int64_t>(kPieceBytes / byte_size(dtype, columns), 1);
  const std::array buffers = {Tensor::allocate(dtype, {step, columns}), Tensor::allocate(dtype, {step, columns})};
  const auto compute = [&](int64_t row) {
    const int64_t height = std::min(step, constant.rows() - row);
    const Tensor& buffer = buffers[row / step % 2];
    constant.read({row, height, 0, columns}, buffer.bytes(), columns);
    return TensorView{dtype, {height * columns}, buffer.data};
  };
  TensorView piece = compute(0);
  for (int64_t row = step; row < constant.rows(); row += step) {
    check_interrupt();
    std::future<TensorView> next = std::async(compute, row);
    sink(piece);
    piece = next.get();
  }
  sink(piece);
  constant.release();
}

}  // namespace burnish
