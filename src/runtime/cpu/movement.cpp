// The kernels that are strided copies, or nearly so.
#include "runtime/cpu/movement.h"

#include <cstring>

#include "ir/ops/indices.h"
#include "runtime/cpu/strided_copy.h"

namespace burnish::cpu {
namespace {

int64_t element_bytes(const TensorView& tensor) { return byte_size(tensor.dtype, 1); }

Extents byte_strides(const Extents& shape, int64_t item_bytes) {
  Extents strides = shape;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = item_bytes;
    item_bytes *= shape[axis];
  }
  return strides;
}

Extents byte_strides(const TensorView& tensor) { return byte_strides(tensor.shape, element_bytes(tensor)); }

// Reads the input as if it had `shape`.
void transpose(const KernelCall& call, const Extents& shape, std::span<const int64_t> order, BlockCopier transposer) {
  const int64_t item = element_bytes(call.inputs[0]);
  const auto source_of = [&](int axis) { return order.empty() ? shape.rank() - 1 - axis : order[axis]; };
  Extents result;
  for (int axis = 0; axis < shape.rank(); ++axis) result.push_back(shape[source_of(axis)]);
  const Extents from = byte_strides(shape, item);
  const Extents to = byte_strides(result, item);
  StridedCopy copy(call.inputs[0].bytes(), call.outputs[0].bytes(), item);
  for (int axis = 0; axis < shape.rank(); ++axis) copy.add_axis({result[axis], from[source_of(axis)], to[axis]});
  copy.run(call.pool, transposer);
}

void slice(const KernelCall& call) {
  const TensorView& data = call.inputs[0];
  const auto slices = ops::slices_of(call.inputs);
  const Extents from = byte_strides(data);
  const Extents to = byte_strides(call.outputs[0]);
  const std::byte* first = data.bytes();
  for (int axis = 0; axis < from.rank(); ++axis) first += slices[axis].first * from[axis];
  StridedCopy copy(first, call.outputs[0].bytes(), element_bytes(data));
  for (int axis = 0; axis < from.rank(); ++axis) {
    copy.add_axis({slices[axis].count, slices[axis].step * from[axis], to[axis]});
  }
  copy.run(call.pool);
}

void copy_parts(ThreadPool& pool, const TensorView& whole, std::span<const TensorView> parts, int64_t axis,
                bool joins) {
  const int64_t rows = whole.shape.count(0, normalize_axis(axis, whole.shape.rank()));
  const int64_t stride = whole.size_bytes() / rows;
  std::byte* next = whole.bytes();
  for (const TensorView& part : parts) {
    const int64_t width = part.size_bytes() / rows;
    StridedCopy copy(joins ? part.bytes() : next, joins ? next : part.bytes(), 1);
    copy.add_axis({rows, joins ? width : stride, joins ? stride : width});
    copy.add_axis({width, 1, 1});
    copy.run(pool);
    next += width;
  }
}

// Each axis of the output is one over the repeats, and one over the input.
void repeat(ThreadPool& pool, const TensorView& data, const TensorView& output) {
  const Extents from = byte_strides(data);
  const Extents to = byte_strides(output);
  StridedCopy copy(data.bytes(), output.bytes(), element_bytes(data));
  for (int axis = 0; axis < to.rank(); ++axis) {
    const int own = axis - (to.rank() - from.rank());
    const int64_t size = own < 0 ? 1 : data.shape[own];
    copy.add_axis({output.shape[axis] / size, 0, size * to[axis]});
    if (own >= 0) copy.add_axis({size, from[own], to[axis]});
  }
  copy.run(pool);
}

// Works on rows that start at the last padded axis, so that the middle of each is one run.
class Padding {
 public:
  Padding(const KernelCall& call, ops::PadMode mode)
      : data_(call.inputs[0]), output_(call.outputs[0]), pads_(ops::pads_of(call.inputs)), mode_(mode) {
    const Extents& shape = output_.shape;
    while (axis_ > 0 && pads_[axis_].before == 0 && shape[axis_] == data_.shape[axis_]) --axis_;
    cell_bytes_ = shape.count(axis_ + 1, shape.rank()) * item_bytes_;
    if (const TensorView& filler = call.inputs[2]; filler.present() && filler.count() > 0) {
      std::memcpy(&filler_, filler.data, item_bytes_);
    }
  }

  void run(ThreadPool& pool) const {
    parallel_moves(pool, output_.shape.count(0, axis_), row_bytes(), [&](int64_t first, int64_t end) {
      for (int64_t row = first; row < end; ++row) pad_row(source_row(row), output_.bytes() + row * row_bytes());
    });
  }

 private:
  int64_t row_bytes() const { return output_.shape[axis_] * cell_bytes_; }

  // Null for a row that is all filler.
  const std::byte* source_row(int64_t row) const {
    int64_t offset = 0;
    int64_t stride = data_.shape[axis_] * cell_bytes_;
    for (int axis = axis_ - 1; axis >= 0; --axis) {
      const int64_t index = pads_[axis].source_of(row % output_.shape[axis], mode_);
      if (index < 0) return nullptr;
      row /= output_.shape[axis];
      offset += index * stride;
      stride *= data_.shape[axis];
    }
    return data_.bytes() + offset;
  }

  void pad_row(const std::byte* from, std::byte* to) const {
    const ops::AxisPad& pad = pads_[axis_];
    if (from == nullptr || pad.end <= pad.first) return fill(to, row_bytes());
    const int64_t start = pad.first + pad.before;
    const int64_t end = pad.end + pad.before;
    pad_cells(from, to, 0, start);
    std::memcpy(to + start * cell_bytes_, from + pad.first * cell_bytes_, (end - start) * cell_bytes_);
    pad_cells(from, to, end, output_.shape[axis_]);
  }

  void pad_cells(const std::byte* from, std::byte* to, int64_t first, int64_t end) const {
    if (mode_ == ops::PadMode::kConstant) return fill(to + first * cell_bytes_, (end - first) * cell_bytes_);
    for (int64_t cell = first; cell < end; ++cell) {
      std::memcpy(to + cell * cell_bytes_, from + pads_[axis_].source_of(cell, mode_) * cell_bytes_, cell_bytes_);
    }
  }

  void fill(std::byte* to, int64_t bytes) const {
    if (filler_ == 0) return static_cast<void>(std::memset(to, 0, bytes));
    with_item_size(item_bytes_, [&, filler = filler_](auto size) {
      for (int64_t at = 0; at < bytes; at += size) std::memcpy(to + at, &filler, size);
    });
  }

  const TensorView& data_;
  const TensorView& output_;
  std::array<ops::AxisPad, kMaxRank> pads_;
  ops::PadMode mode_;
  int axis_ = output_.shape.rank() - 1;
  int64_t item_bytes_ = element_bytes(data_);
  int64_t cell_bytes_;
  uint64_t filler_ = 0;
};

void keep_triangle(const KernelCall& call, bool upper) {
  const TensorView& data = call.inputs[0];
  const int64_t rows = data.shape[data.shape.rank() - 2];
  const int64_t columns = data.shape.back();
  const int64_t item = element_bytes(data);
  const int64_t width = columns * item;
  const int64_t diagonal = call.inputs[1].present() ? std::clamp(ops::index_at(call.inputs[1], 0), -rows, columns) : 0;
  parallel_moves(call.pool, data.count() / columns, width, [&](int64_t first, int64_t end) {
    for (int64_t row = first; row < end; ++row) {
      const int64_t cut = std::clamp<int64_t>(row % rows + diagonal + (upper ? 0 : 1), 0, columns) * item;
      std::byte* to = call.outputs[0].bytes() + row * width;
      const int64_t kept = upper ? cut : 0;
      std::memcpy(to + kept, data.bytes() + row * width + kept, upper ? width - cut : cut);
      std::memset(to + (upper ? 0 : cut), 0, upper ? cut : width - cut);
    }
  });
}

}  // namespace

std::unique_ptr<Kernel> make_transpose(Isa isa, Integers order) {
  return kernel_of([order = std::move(order), transposer = transposer_for(isa)](const KernelCall& call) {
    transpose(call, call.inputs[0].shape, order, transposer);
  });
}

std::unique_ptr<Kernel> make_block_shuffle(Isa isa, const BlockOrder& order) {
  return kernel_of([order, transposer = transposer_for(isa)](const KernelCall& call) {
    using Order = std::array<int64_t, 6>;
    const auto [block, channel_first, to_space] = order;
    const Extents& in = call.inputs[0].shape;
    const Extents& out = call.outputs[0].shape;
    if (!to_space) {
      transpose(call, {in[0], in[1], out[2], block, out[3], block},
                channel_first ? Order{0, 1, 3, 5, 2, 4} : Order{0, 3, 5, 1, 2, 4}, transposer);
    } else if (channel_first) {
      transpose(call, {in[0], out[1], block, block, in[2], in[3]}, Order{0, 1, 4, 2, 5, 3}, transposer);
    } else {
      transpose(call, {in[0], block, block, out[1], in[2], in[3]}, Order{0, 3, 4, 1, 5, 2}, transposer);
    }
  });
}

std::unique_ptr<Kernel> make_slice() { return kernel_of(slice); }

std::unique_ptr<Kernel> make_concat(int64_t axis) {
  return kernel_of([axis](const KernelCall& call) { copy_parts(call.pool, call.outputs[0], call.inputs, axis, true); });
}

std::unique_ptr<Kernel> make_split(int64_t axis) {
  return kernel_of(
      [axis](const KernelCall& call) { copy_parts(call.pool, call.inputs[0], call.outputs, axis, false); });
}

std::unique_ptr<Kernel> make_repeat() {
  return kernel_of([](const KernelCall& call) { repeat(call.pool, call.inputs[0], call.outputs[0]); });
}

std::unique_ptr<Kernel> make_fill(Tensor element) {
  element.shape = {};
  return kernel_of([element](const KernelCall& call) { repeat(call.pool, element, call.outputs[0]); });
}

std::unique_ptr<Kernel> make_pad(ops::PadMode mode) {
  return kernel_of([mode](const KernelCall& call) {
    if (call.outputs[0].shape.rank() == 0) return repeat(call.pool, call.inputs[0], call.outputs[0]);
    Padding(call, mode).run(call.pool);
  });
}

std::unique_ptr<Kernel> make_trilu(bool upper) {
  return kernel_of([upper](const KernelCall& call) { keep_triangle(call, upper); });
}

}  // namespace burnish::cpu
