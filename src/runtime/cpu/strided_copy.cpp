#include "runtime/cpu/strided_copy.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"

namespace burnish::cpu {
namespace {

// About a microsecond's work, and half of a level 1 cache for a block's source and target together.
constexpr int64_t kTaskBytes = 16 << 10;
// Below this, waking another core and moving the lines to it costs more than it saves.
constexpr int64_t kParallelBytes = 128 << 10;
// A run of more bytes stays an axis, so that it can be shared out.
constexpr int64_t kLargestItem = 256;
// The side of a transposed block: whole cache lines both ways.
constexpr int64_t kTransposedSide = 64;

// Doubles what is written until it is a few cache lines, and then repeats that.
void fill(const std::byte* item, int64_t item_bytes, std::byte* to, int64_t bytes) {
  constexpr int64_t kLongestPattern = 4096;
  std::memcpy(to, item, item_bytes);
  for (int64_t done = item_bytes, pattern = item_bytes; done < bytes;) {
    std::memcpy(to + done, to, std::min(pattern, bytes - done));
    done += pattern;
    if (done <= kLongestPattern) pattern = done;
  }
}

void copy_runs(const BlockCopy& block) {
  for (int64_t row = 0; row < block.rows.size; ++row) {
    std::memcpy(block.to + row * block.rows.to_stride, block.from + row * block.rows.from_stride,
                block.columns.size * block.item_bytes);
  }
}

void fill_runs(const BlockCopy& block) {
  for (int64_t row = 0; row < block.rows.size; ++row) {
    fill(block.from + row * block.rows.from_stride, block.item_bytes, block.to + row * block.rows.to_stride,
         block.columns.size * block.item_bytes);
  }
}

}  // namespace

void copy_items(const BlockCopy& block) {
  constexpr int64_t kShortLoop = 8;
  const bool swapped = block.columns.size < kShortLoop && block.rows.size > block.columns.size;
  const CopyAxis outer = swapped ? block.columns : block.rows;
  const CopyAxis inner = swapped ? block.rows : block.columns;
  with_item_size(block.item_bytes, [&](auto bytes) {
    for (int64_t line = 0; line < outer.size; ++line) {
      const std::byte* from = block.from + line * outer.from_stride;
      std::byte* to = block.to + line * outer.to_stride;
      for (int64_t i = 0; i < inner.size; ++i)
        std::memcpy(to + i * inner.to_stride, from + i * inner.from_stride, bytes);
    }
  });
}

void parallel_moves(ThreadPool& pool, int64_t count, int64_t item_bytes, FunctionRef<void(int64_t, int64_t)> work) {
  if (count * item_bytes < kParallelBytes) return work(0, count);
  const int64_t step = ceil_div(kTaskBytes, item_bytes);
  pool.parallel_for(ceil_div(count, step),
                    [&](int64_t task, int) { work(task * step, std::min(count, (task + 1) * step)); });
}

void StridedCopy::add_axis(const CopyAxis& axis) {
  empty_ = empty_ || axis.size == 0;
  if (empty_ || axis.size == 1) return;
  CopyAxis* last = rank_ > 0 ? &axes_[rank_ - 1] : nullptr;
  if (last != nullptr && last->from_stride == axis.size * axis.from_stride &&
      last->to_stride == axis.size * axis.to_stride) {
    *last = {last->size * axis.size, axis.from_stride, axis.to_stride};
  } else {
    axes_[rank_++] = axis;
  }
}

CopyAxis StridedCopy::take_axis(int axis) {
  if (axis < 0) return {1, 0, 0};
  const CopyAxis taken = axes_[axis];
  std::copy(axes_.begin() + axis + 1, axes_.begin() + rank_--, axes_.begin() + axis);
  return taken;
}

// Two axes are cut into blocks, which suit one routine. The others, and the blocks' places, are counted through.
void StridedCopy::run(ThreadPool& pool, BlockCopier transposer) {
  if (empty_) return;
  const auto is_run = [&](const CopyAxis& axis) {
    return axis.from_stride == item_bytes_ && axis.to_stride == item_bytes_;
  };
  CopyAxis columns = take_axis(rank_ - 1);
  if (is_run(columns) && columns.size * item_bytes_ <= kLargestItem) {
    item_bytes_ *= columns.size;
    columns = take_axis(rank_ - 1);
  }
  const bool dense = columns.to_stride == item_bytes_;
  const bool fills = dense && columns.from_stride == 0 && columns.size * item_bytes_ > kLargestItem;
  const auto adjacent = std::find_if(axes_.begin(), axes_.begin() + rank_,
                                     [&](const CopyAxis& axis) { return axis.from_stride == item_bytes_; });
  const bool transposes = dense && !is_run(columns) && columns.from_stride != 0 && adjacent != axes_.begin() + rank_;
  const CopyAxis rows = take_axis(transposes ? static_cast<int>(adjacent - axes_.begin()) : rank_ - 1);
  BlockCopier copy = is_run(columns) ? copy_runs : fills ? fill_runs : copy_items;
  if (transposes && item_bytes_ == 4) copy = transposer;

  const int64_t items = kTaskBytes / item_bytes_;
  const int64_t widest = transposes ? std::max(kTransposedSide, items / rows.size) : items;
  const int64_t width = std::min(columns.size, widest);
  const int64_t height = std::min(rows.size, ceil_div(items, width));
  const int64_t across = ceil_div(columns.size, width);
  const int64_t down = ceil_div(rows.size, height);
  int64_t blocks = across * down;
  for (int axis = 0; axis < rank_; ++axis) blocks *= axes_[axis].size;
  parallel_moves(pool, blocks, width * height * item_bytes_, [&](int64_t first, int64_t end) {
    for (int64_t number = first; number < end; ++number) {
      BlockCopy block{from_, to_, rows, columns, item_bytes_};
      int64_t rest = number;
      const auto advance = [&](const CopyAxis& axis, int64_t count, int64_t step) {
        const int64_t index = count == 1 ? 0 : rest % count * step;
        if (count != 1) rest /= count;
        block.from += index * axis.from_stride;
        block.to += index * axis.to_stride;
        return std::min(step, axis.size - index);
      };
      block.columns.size = advance(columns, across, width);
      block.rows.size = advance(rows, down, height);
      for (int axis = rank_ - 1; axis >= 0; --axis) advance(axes_[axis], axes_[axis].size, 1);
      copy(block);
    }
  });
}

}  // namespace burnish::cpu
