// Computes a window of a constant by its recipe.
#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "base/convert.h"
#include "base/error.h"
#include "ir/computed_work.h"

namespace burnish {
namespace {

using Window = Constant::Window;

/// Matrix elements in memory.
struct Rows {
  std::byte* data;
  int64_t stride;  // In elements.
  int64_t element_size;
  std::shared_ptr<const void> owner;

  std::byte* at(int64_t row, int64_t column) const { return data + (row * stride + column) * element_size; }
  Rows from(int64_t row, int64_t column) const { return {at(row, column), stride, element_size, nullptr}; }
  /// With each `run` elements taken as one.
  Rows in_runs(int64_t run) const { return {data, stride / run, element_size * run, owner}; }
};

// How many elements of a matrix's row lie together in a panel.
int64_t run_in_panels(int64_t element_size, int64_t depth) {
  const int64_t per_word = std::max<int64_t>(1, 4 / element_size);
  return depth % per_word == 0 ? per_word : 1;
}

// In place where the source is stored, else computed into a temporary.
Rows look_at(const Constant& source, const Window& window) {
  const int64_t element_size = byte_size(source.dtype(), 1);
  if (const auto* stored = std::get_if<recipe::Stored>(&source.recipe())) {
    return Rows{stored->tensor.bytes(), source.columns(), element_size, nullptr}.from(window.row, window.column);
  }
  if (auto* work = whole_work(source)) {
    const std::scoped_lock lock(work->mutex);
    Tensor& whole = work->held;
    if (!whole.present()) whole = source.materialize();
    Rows rows = Rows{whole.bytes(), source.columns(), element_size, nullptr}.from(window.row, window.column);
    rows.owner = whole.owner;
    return rows;
  }
  const Tensor piece = Tensor::allocate(source.dtype(), {window.rows, window.columns});
  source.read(window, piece.bytes(), window.columns);
  return {piece.bytes(), window.columns, element_size, piece.owner};
}

// A tile's lines stay in the first cache whatever the strides.
constexpr int64_t kTile = 16;

// A whole tile of four-byte elements, in squares of four by four. Each of the target's lines is finished at once.
void transpose_words(const Rows& source, const Rows& target) {
  using Four = uint32_t __attribute__((vector_size(16)));
  for (int64_t top = 0; top < kTile; top += 4) {
#pragma GCC unroll 4
    for (int64_t left = 0; left < kTile; left += 4) {
      const auto load = [&](int64_t line) {
        Four words;
        std::memcpy(&words, source.data + ((left + line) * source.stride + top) * 4, sizeof(words));
        return words;
      };
      const auto store = [&](int64_t line, Four words) {
        std::memcpy(target.data + ((top + line) * target.stride + left) * 4, &words, sizeof(words));
      };
      const Four low_a = __builtin_shufflevector(load(0), load(1), 0, 4, 1, 5);
      const Four high_a = __builtin_shufflevector(load(0), load(1), 2, 6, 3, 7);
      const Four low_b = __builtin_shufflevector(load(2), load(3), 0, 4, 1, 5);
      const Four high_b = __builtin_shufflevector(load(2), load(3), 2, 6, 3, 7);
      store(0, __builtin_shufflevector(low_a, low_b, 0, 1, 4, 5));
      store(1, __builtin_shufflevector(low_a, low_b, 2, 3, 6, 7));
      store(2, __builtin_shufflevector(high_a, high_b, 0, 1, 4, 5));
      store(3, __builtin_shufflevector(high_a, high_b, 2, 3, 6, 7));
    }
  }
}

// Along the source's rows, which may come from memory or a disk, while the target is a small buffer.
template <int64_t kElementSize>
void transpose_as(const Rows& source, const Rows& target, int64_t rows, int64_t columns) {
  const int64_t source_step = source.stride * kElementSize;
  for (int64_t left = 0; left < columns; left += kTile) {
    const int64_t width = std::min(kTile, columns - left);
    for (int64_t top = 0; top < rows; top += kTile) {
      for (int64_t next = left + kTile; next < std::min(left + 2 * kTile, columns); ++next) {
        __builtin_prefetch(source.at(next, top), 0, 2);
      }
      if (kElementSize == 4 && width == kTile && top + kTile <= rows) {
        transpose_words(source.from(left, top), target.from(top, left));
        continue;
      }
      for (int64_t row = top; row < std::min(top + kTile, rows); ++row) {
        const std::byte* from = source.at(left, row);
        std::byte* to = target.at(row, left);
        for (int64_t i = 0; i < width; ++i) std::memcpy(to + i * kElementSize, from + i * source_step, kElementSize);
      }
    }
  }
}

// `rows` and `columns` are the target's.
void transpose(const Rows& source, const Rows& target, int64_t rows, int64_t columns) {
  switch (target.element_size) {
    case 1: return transpose_as<1>(source, target, rows, columns);
    case 2: return transpose_as<2>(source, target, rows, columns);
    case 4: return transpose_as<4>(source, target, rows, columns);
    default: return transpose_as<8>(source, target, rows, columns);
  }
}

void copy_rows(const Rows& source, const Rows& target, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    std::memcpy(target.at(row, 0), source.at(row, 0), columns * target.element_size);
  }
}

struct Reader {
  const Constant& constant;
  const Window& window;
  Rows target;

  void operator()(const recipe::Stored& /*stored*/) const {
    copy_rows(look_at(constant, window), target, window.rows, window.columns);
  }

  void operator()(const recipe::Computed& computed) const {
    if (computed.work->window_formula) return computed.work->window_formula(window, target.data, target.stride);
    copy_rows(look_at(constant, window), target, window.rows, window.columns);
  }

  void operator()(const recipe::Strings& /*strings*/) const { fail("a tensor of strings has no bytes"); }

  void operator()(const recipe::Sparse& sparse) const {
    const Tensor values = sparse.values->materialize();
    const Tensor all_positions = sparse.positions->materialize();
    const auto positions = all_positions.elements<int64_t>();
    for (int64_t row = 0; row < window.rows; ++row) {
      std::memset(target.at(row, 0), 0, window.columns * target.element_size);
      const int64_t first = (window.row + row) * constant.columns() + window.column;
      auto next = std::ranges::lower_bound(positions, first);
      for (; next != positions.end() && *next < first + window.columns; ++next) {
        std::memcpy(target.at(row, *next - first), values.bytes() + (next - positions.begin()) * target.element_size,
                    target.element_size);
      }
    }
  }

  void operator()(const recipe::Cast& cast) const {
    const Rows source = look_at(*cast.source, window);
    for (int64_t row = 0; row < window.rows; ++row) {
      convert(cast.source->dtype(), source.at(row, 0), 1, constant.dtype(), target.at(row, 0), window.columns);
    }
  }

  void operator()(const recipe::Transposed& transposed) const {
    // What must be computed first is taken in slabs that stay in the second cache.
    constexpr int64_t kSlabElements = 1 << 15;
    const bool in_place = std::holds_alternative<recipe::Stored>(transposed.source->recipe());
    const int64_t step = in_place ? window.columns : round_up(kSlabElements / (window.rows + 1) + 1, kTile);
    for (int64_t done = 0; done < window.columns; done += step) {
      const int64_t width = std::min(step, window.columns - done);
      const Rows source = look_at(*transposed.source, {window.column + done, width, window.row, window.rows});
      transpose(source, target.from(0, done), window.rows, width);
    }
  }

  void operator()(const recipe::Concatenated& parts) const {
    const bool stacked = parts.axis == 0;
    const int64_t wanted = stacked ? window.row : window.column;
    const int64_t wanted_end = wanted + (stacked ? window.rows : window.columns);
    int64_t start = 0;
    for (const ConstantPtr& source : parts.sources) {
      const int64_t first = std::max(start, wanted);
      const int64_t size = std::min(start + source->shape()[parts.axis], wanted_end) - first;
      if (size > 0 && stacked) {
        source->read({first - start, size, window.column, window.columns}, target.at(first - wanted, 0), target.stride);
      } else if (size > 0) {
        source->read({window.row, window.rows, first - start, size}, target.at(0, first - wanted), target.stride);
      }
      start += source->shape()[parts.axis];
    }
  }

  void operator()(const recipe::Packed& packed) const {
    const int64_t depth = constant.shape()[1];
    const int64_t width = constant.shape()[2];
    const Tensor panel = Tensor::allocate(constant.dtype(), {depth, width});
    const Rows panel_rows{panel.bytes(), width, target.element_size, nullptr};
    const int64_t run = run_in_panels(target.element_size, depth);
    const Rows words{panel.bytes(), width, run * target.element_size, nullptr};
    for (int64_t i = 0; i < window.rows; ++i) {
      const int64_t first = (window.row + i) * width;
      const int64_t filled = std::min(width, packed.source->rows() - first);
      if (filled < width) std::memset(panel.data, 0, panel.size_bytes());
      transpose(look_at(*packed.source, {first, filled, 0, depth}).in_runs(run), words, depth / run, filled);
      copy_rows(panel_rows.from(0, window.column), target.from(i, 0), 1, window.columns);
    }
  }

  void operator()(const recipe::Unpacked& unpacked) const {
    const int64_t width = unpacked.source->shape()[2];
    const int64_t run = run_in_panels(target.element_size, constant.columns());
    const int64_t first = window.column / run;
    const int64_t words = ceil_div(window.column + window.columns, run) - first;
    const Tensor piece = Tensor::allocate(constant.dtype(), {width, words * run});
    const Rows piece_rows{piece.bytes(), words * run, target.element_size, nullptr};
    for (int64_t done = 0; done < window.rows;) {
      const int64_t row = window.row + done;
      const int64_t height = std::min(width - row % width, window.rows - done);
      Rows panel = look_at(*unpacked.source, {row / width, 1, first * run * width, words * run * width}).in_runs(run);
      panel.stride = width;
      transpose(panel.from(0, row % width), piece_rows.in_runs(run), height, words);
      copy_rows(piece_rows.from(0, window.column - first * run), target.from(done, 0), height, window.columns);
      done += height;
    }
  }
};

}  // namespace

void Constant::read(const Window& window, std::byte* target, int64_t stride) const {
  std::visit(Reader{*this, window, {target, stride, byte_size(dtype_, 1), nullptr}}, recipe_);
}

}  // namespace burnish
