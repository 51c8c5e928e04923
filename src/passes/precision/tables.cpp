#include "passes/precision/tables.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/arithmetic.h"
#include "base/error.h"
#include "ir/ops/ort_quantized.h"
#include "ir/rewriter.h"

namespace burnish {
namespace {

/// The levels of one block. They span its elements and zero, which is one of them.
class Grid {
 public:
  Grid(std::span<const float> block, int64_t bits) : top_(static_cast<float>((1 << bits) - 1)) {
    const auto [least, most] = std::ranges::minmax(block);
    const float start = std::min(least, 0.0F);
    scale_ = std::max(most, 0.0F) / top_ - start / top_;
    if (scale_ > 0) zero_ = clamped(-start / scale_);
  }

  float scale() const { return scale_; }
  uint8_t zero() const { return zero_; }
  uint8_t code(float value) const { return scale_ > 0 ? clamped(value / scale_ + static_cast<float>(zero_)) : zero_; }

 private:
  uint8_t clamped(float level) const {
    return static_cast<uint8_t>(std::lround(std::min(top_, std::max(0.0F, level))));
  }

  float top_;
  float scale_;
  uint8_t zero_ = 0;
};

class RoundedTable {
 public:
  // A block's scale then adds a quarter to 4 bits, and a thirtieth to 8.
  RoundedTable(ConstantPtr table, int64_t bits)
      : table_(std::move(table)), bits_(table_->columns() % 2 == 0 ? bits : 8), block_(bits_ == 4 ? 32 : 128) {}

  Attributes attributes() const { return {{"bits", bits_}, {"block_size", block_}}; }

  ConstantPtr codes() const {
    return by_block(DType::kUint8, table_->columns() * bits_ / 8,
                    [bits = bits_, size = block_](std::span<const float> block, int64_t index, void* row) {
                      const Grid grid(block, bits);
                      for (int64_t at = index * size; const float value : block) {
                        ops::put_code(static_cast<uint8_t*>(row), at++, bits, grid.code(value));
                      }
                    });
  }

  ConstantPtr scales() const {
    return by_block(DType::kFloat32, blocks(), [bits = bits_](std::span<const float> block, int64_t index, void* row) {
      static_cast<float*>(row)[index] = Grid(block, bits).scale();
    });
  }

  ConstantPtr zero_points() const {
    return by_block(DType::kUint8, ceil_div(blocks() * bits_, 8),
                    [bits = bits_](std::span<const float> block, int64_t index, void* row) {
                      ops::put_code(static_cast<uint8_t*>(row), index, bits, Grid(block, bits).zero());
                    });
  }

 private:
  int64_t blocks() const { return ceil_div(table_->columns(), block_); }

  // `fill(block, its index in its row, that row of the result)`. The table is read a row at a time, and never whole.
  template <class Fill>
  ConstantPtr by_block(DType dtype, int64_t columns, Fill fill) const {
    const auto compute = [table = table_, size = block_, fill](std::span<const Tensor>, const TensorView& result) {
      std::fill_n(result.bytes(), result.size_bytes(), std::byte{0});
      const int64_t width = table->columns();
      std::vector<float> values(width);
      for (int64_t row = 0; row < table->rows(); ++row) {
        table->read({row, 1, 0, width}, reinterpret_cast<std::byte*>(values.data()), width);
        for (int64_t first = 0; first < width; first += size) {
          fill(std::span(values).subspan(first, std::min(size, width - first)), first / size,
               result.bytes() + byte_size(result.dtype, row * result.shape[1]));
        }
      }
      table->release();
    };
    return Constant::computed(dtype, {table_->rows(), columns}, {}, compute);
  }

  ConstantPtr table_;
  int64_t bits_;
  int64_t block_;
};

bool has_other_readers(const Usage& usage, ValueId table, std::span<const Layer* const> chosen) {
  const auto is_chosen = [&](const Node* reader) { return layer_with(chosen, *reader) != nullptr; };
  return std::ranges::count_if(usage.readers(table), is_chosen) < usage.use_count(table);
}

}  // namespace

Graph quantize_tables(const Graph& graph, std::span<const Layer* const> chosen, int64_t bits) {
  if (bits != 4 && bits != 8) fail("a table is rounded to 4 or 8 bits, not {}", bits);
  std::unordered_map<ValueId, Values> made;
  return rewrite(graph, [&](Rewriter& b, const Node& node) {
    const Layer* layer = node.is("Gather") ? layer_with(chosen, node) : nullptr;
    if (layer == nullptr || has_other_readers(b.usage(), layer->input, chosen)) return false;
    const RoundedTable table(graph.constant(layer->input), bits);
    const std::string& name = graph[layer->input].name;
    Values& parts = made[layer->input];
    if (parts.empty()) {
      parts = {b.constant(table.codes(), name + ".codes"), b.constant(table.scales(), name + ".scales"),
               b.constant(table.zero_points(), name + ".zero_points")};
    }
    b.replace(node, {b.op(ops::kGatherBlockQuantized, {parts[0], b.mapped(node.inputs[1]), parts[1], parts[2]},
                          table.attributes())});
    return true;
  });
}

}  // namespace burnish
