// Kernels that follow indices. These are checked first, since a task cannot fail.
#include <cstring>
#include <utility>

#include "ir/ops/indices.h"
#include "runtime/cpu/movement.h"
#include "runtime/cpu/strided_copy.h"

namespace burnish::cpu {
namespace {

void check_indices(const TensorView& indices, int64_t size) {
  const int64_t count = indices.count();
  for (int64_t i = 0; i < count; ++i) ops::checked_index(ops::index_at(indices, i), size);
}

// A copy of what a loop needs, which the compiler can keep in registers while bytes are written.
struct Indices {
  const void* data;
  bool wide;
  int64_t size;

  Indices(const TensorView& indices, int64_t axis_size)
      : data(indices.data), wide(indices.dtype == DType::kInt64), size(axis_size) {
    check_indices(indices, size);
  }

  int64_t operator[](int64_t position) const {
    const int64_t index =
        wide ? static_cast<const int64_t*>(data)[position] : static_cast<const int32_t*>(data)[position];
    return index < 0 ? index + size : index;
  }
};

void gather(const KernelCall& call, int64_t axis) {
  const TensorView& data = call.inputs[0];
  axis = normalize_axis(axis, data.shape.rank());
  const Indices indices(call.inputs[1], data.shape[axis]);
  const int64_t count = call.inputs[1].count();
  const int64_t slice = byte_size(data.dtype, data.shape.count(axis + 1, data.shape.rank()));
  parallel_moves(call.pool, data.shape.count(0, axis) * count, slice, [&](int64_t first, int64_t end) {
    with_item_size(slice, [&, indices, count, end](auto bytes) {
      const std::byte* table = data.bytes() + first / count * indices.size * bytes;
      std::byte* output = call.outputs[0].bytes();
      for (int64_t at = first, position = first % count; at < end; ++at) {
        std::memcpy(output + at * bytes, table + indices[position] * bytes, bytes);
        if (++position < count) continue;
        position = 0;
        table += indices.size * bytes;
      }
    });
  });
}

void gather_elements(const KernelCall& call, int64_t axis) {
  const TensorView& data = call.inputs[0];
  const Extents& shape = call.inputs[1].shape;
  axis = normalize_axis(axis, shape.rank());
  const Indices indices(call.inputs[1], data.shape[axis]);
  Extents strides = ops::strides_of(data.shape);
  const int64_t jump = std::exchange(strides[axis], 0);
  const int64_t step = strides.back();
  const int64_t width = shape.back();
  const int64_t item = byte_size(data.dtype, 1);
  parallel_moves(call.pool, shape.count() / width, width * item, [&](int64_t first, int64_t end) {
    with_item_size(item, [&, indices, jump, step, width](auto bytes) {
      for (int64_t row = first; row < end; ++row) {
        const std::byte* from = data.bytes() + ops::offset_at(row, shape, shape.rank() - 1, strides) * bytes;
        std::byte* to = call.outputs[0].bytes() + row * width * bytes;
        for (int64_t i = 0; i < width; ++i) {
          std::memcpy(to + i * bytes, from + (i * step + indices[row * width + i] * jump) * bytes, bytes);
        }
      }
    });
  });
}

// Visits each tuple of indices in order, with the bytes of the slice that it names, and checks as it goes.
template <class Move>
void for_each_tuple(const TensorView& data, const TensorView& indices, int64_t batch_axes, const Move& move) {
  const int64_t slice = byte_size(data.dtype, data.shape.count(batch_axes + indices.shape.back(), data.shape.rank()));
  const int64_t tuples = indices.shape.count(0, indices.shape.rank() - 1);
  with_item_size(slice, [&](auto bytes) {
    for (int64_t i = 0; i < tuples; ++i) {
      move(i * bytes, data.bytes() + ops::slice_named_by(indices, i, data.shape, batch_axes) * bytes, bytes);
    }
  });
}

void scatter_nd(const KernelCall& call) {
  StridedCopy copy(call.inputs[0].bytes(), call.outputs[0].bytes(), 1);
  copy.add_axis({call.inputs[0].size_bytes(), 1, 1});
  copy.run(call.pool);
  for_each_tuple(call.outputs[0], call.inputs[1], 0, [&](int64_t offset, std::byte* named, auto bytes) {
    std::memcpy(named, call.inputs[2].bytes() + offset, bytes);
  });
}

}  // namespace

std::unique_ptr<Kernel> make_gather(int64_t axis) {
  return kernel_of([axis](const KernelCall& call) { gather(call, axis); });
}

std::unique_ptr<Kernel> make_gather_elements(int64_t axis) {
  return kernel_of([axis](const KernelCall& call) { gather_elements(call, axis); });
}

std::unique_ptr<Kernel> make_gather_nd(int64_t batch_axes) {
  return kernel_of([batch_axes](const KernelCall& call) {
    for_each_tuple(call.inputs[0], call.inputs[1], batch_axes, [&](int64_t offset, const std::byte* named, auto bytes) {
      std::memcpy(call.outputs[0].bytes() + offset, named, bytes);
    });
  });
}

std::unique_ptr<Kernel> make_scatter_nd() { return kernel_of(scatter_nd); }

}  // namespace burnish::cpu
