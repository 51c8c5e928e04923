#include "ir/ops/support.h"
#include "runtime/cpu/kernels.h"
#include "runtime/cpu/operands.h"

namespace burnish::cpu {
namespace {

// Strides that are known at compile time let the compiler use vectors. The tables have a column for each element
// when kWideTables, else for each pair.
template <bool kInterleaved, bool kWideTables>
void turn_row(const float* __restrict x, const float* __restrict cos, const float* __restrict sin, float* __restrict y,
              int64_t pairs) {
  for (int64_t pair = 0; pair < pairs; ++pair) {
    const int64_t first = kInterleaved ? 2 * pair : pair;
    const int64_t second = first + (kInterleaved ? 1 : pairs);
    y[first] = x[first] * cos[kWideTables ? first : pair] - x[second] * sin[kWideTables ? first : pair];
    y[second] = x[second] * cos[kWideTables ? second : pair] + x[first] * sin[kWideTables ? second : pair];
  }
}

class Rotary : public Kernel {
 public:
  Rotary(int64_t width, bool interleaved) : width_(width), interleaved_(interleaved) {}

  void run(const KernelCall& call) const override {
    const TensorView& x = call.inputs[0];
    const int last = x.shape.rank() - 1;
    const int64_t size = x.shape[last];
    Extents table_shape = x.shape;
    table_shape[last] = call.inputs[1].shape[call.inputs[1].shape.rank() - 1];
    const Extents cos_strides = ops::broadcast_strides(call.inputs[1].shape, table_shape);
    const Extents sin_strides = ops::broadcast_strides(call.inputs[2].shape, table_shape);
    const bool wide = table_shape[last] == width_;
    const auto turn = interleaved_ ? (wide ? turn_row<true, true> : turn_row<true, false>)
                                   : (wide ? turn_row<false, true> : turn_row<false, false>);
    parallel_ranges(call.pool, row_count(x), size, [&](int64_t first, int64_t end, int /*thread*/) {
      for (int64_t row = first; row < end; ++row) {
        const float* const from = floats(x) + row * size;
        float* const to = floats(call.outputs[0]) + row * size;
        turn(from, floats(call.inputs[1]) + ops::offset_at(row, x.shape, last, cos_strides),
             floats(call.inputs[2]) + ops::offset_at(row, x.shape, last, sin_strides), to, width_ / 2);
        std::copy(from + width_, from + size, to + width_);
      }
    });
  }

 private:
  int64_t width_;
  bool interleaved_;
};

}  // namespace

std::unique_ptr<Kernel> make_rotary(int64_t width, bool interleaved) {
  return std::make_unique<Rotary>(width, interleaved);
}

}  // namespace burnish::cpu
