#pragma once

#include <algorithm>

#include "base/arithmetic.h"
#include "ir/ops/support.h"

namespace burnish::cpu {

/// The matrices of a MatMul whose rule has accepted these shapes. A transposed operand has its last two axes swapped.
struct BatchedProduct {
  struct Transposed {
    bool left = false;
    bool right = false;
  };

  BatchedProduct(const Extents& left, const Extents& right, const Extents& result, Transposed transposed) {
    rows = left.rank() == 1 ? 1 : left[left.rank() - (transposed.left ? 1 : 2)];
    depth = left[left.rank() - (transposed.left && left.rank() > 1 ? 2 : 1)];
    columns = right.rank() == 1 ? 1 : right[right.rank() - (transposed.right ? 2 : 1)];
    right_count = batch_of(right).count();
    if (right_count == 1 && !transposed.left) {
      rows = result.count() / columns;  // The left matrices are one tall one.
      return;
    }
    batch_ = Extents(std::span(result.begin(), std::max(batch_of(left).rank(), batch_of(right).rank())));
    count = batch_.count();
    left_strides_ = ops::broadcast_strides(batch_of(left), batch_);
    right_strides_ = ops::broadcast_strides(batch_of(right), batch_);
  }

  /// Which of an operand's matrices a product takes.
  int64_t left_of(int64_t product) const { return ops::offset_at(product, batch_, batch_.rank(), left_strides_); }
  int64_t right_of(int64_t product) const { return ops::offset_at(product, batch_, batch_.rank(), right_strides_); }

  int64_t count = 1;
  int64_t right_count;
  int64_t rows;
  int64_t depth;
  int64_t columns;

 private:
  static Extents batch_of(const Extents& shape) {
    return Extents(std::span(shape.begin(), std::max(shape.rank() - 2, 0)));
  }

  Extents batch_;
  Extents left_strides_;
  Extents right_strides_;
};

/// Products cut into pieces, each a block of rows times one panel of columns. Neighbours share their rows.
struct ProductPieces {
  struct Piece {
    int64_t product, row, rows, panel, column, columns;
  };

  ProductPieces(const BatchedProduct& shape, int64_t most_rows, int64_t tile_rows, int64_t width)
      : rows(shape.rows),
        columns(shape.columns),
        panel_width(width),
        panels(ceil_div(columns, width)),
        block_rows(std::min(rows, round_up(ceil_div(rows, ceil_div(rows, most_rows)), tile_rows))),
        blocks(ceil_div(rows, block_rows)),
        count(shape.count * blocks * panels) {}

  Piece operator[](int64_t index) const {
    const int64_t row = index / panels % blocks * block_rows;
    const int64_t column = index % panels * panel_width;
    return {index / panels / blocks, row,    std::min(block_rows, rows - row),
            index % panels,          column, std::min(panel_width, columns - column)};
  }

  int64_t rows, columns, panel_width, panels, block_rows, blocks, count;
};

}  // namespace burnish::cpu
