// MatMulInteger on the tiles of QuantizedLinear, which multiply signed bytes by unsigned ones less 128. What the real
// zero points change is added afterwards, from the sums of rows and columns.
#include "base/memory.h"
#include "runtime/cpu/batched_product.h"
#include "runtime/cpu/narrow/routines.h"
#include "runtime/cpu/operands.h"
#include "runtime/cpu/parallel_work.h"
#include "runtime/cpu/quantized.h"

namespace burnish::cpu {
namespace {

constexpr int64_t kBlockRows = 96;
constexpr int64_t kMultiplyAddsPerCost = 8;
constexpr int32_t kMiddle = 128;

// As if the operand were signed.
int32_t zero_point_at(const TensorView& zero_points, DType dtype, int64_t index) {
  const int64_t given = zero_points.present() ? zero_points.integer_at(zero_points.count() > 1 ? index : 0) : 0;
  return static_cast<int32_t>(given) - (dtype == DType::kUint8 ? kMiddle : 0);
}

/// A right operand as panels, each its words and then each column's sum and zero point.
class PanelLayout {
 public:
  PanelLayout(const Extents& right, int64_t width)
      : depth_(right[std::max(right.rank() - 2, 0)]),
        columns_(right.rank() == 1 ? 1 : right.back()),
        width_(width),
        across_(ceil_div(columns_, width)),
        panels_(right.count(0, std::max(right.rank() - 2, 0)) * across_) {}

  int64_t panels() const { return panels_; }
  int64_t words_bytes() const { return round_up(depth_, kChunk) * width_; }
  int64_t panel_bytes() const { return words_bytes() + 2 * width_ * int64_t{sizeof(int32_t)}; }

  void pack(const TensorView& right, const TensorView& zero_points, int64_t panel, std::byte* all) const {
    auto* const words = reinterpret_cast<uint8_t*>(all + panel * panel_bytes());
    auto* const sums = reinterpret_cast<int32_t*>(words + words_bytes());
    const int64_t first = panel % across_ * width_;
    const int64_t columns = std::min(width_, columns_ - first);
    const uint8_t flip = right.dtype == DType::kInt8 ? kMiddle : 0;
    std::fill_n(words, words_bytes(), kMiddle);
    std::fill_n(sums, 2 * width_, 0);
    const uint8_t* row = static_cast<const uint8_t*>(right.data) + panel / across_ * depth_ * columns_ + first;
    for (int64_t k = 0; k < depth_; ++k, row += columns_) {
      uint8_t* const to = words + k / 4 * 4 * width_ + k % 4;
      for (int64_t column = 0; column < columns; ++column) {
        const uint8_t weight = row[column] ^ flip;
        to[4 * column] = weight;
        sums[column] = static_cast<int32_t>(int64_t{sums[column]} + weight - kMiddle);
      }
    }
    for (int64_t column = 0; column < columns; ++column) {
      sums[width_ + column] = zero_point_at(zero_points, right.dtype, first + column);
    }
  }

 private:
  int64_t depth_;
  int64_t columns_;
  int64_t width_;
  int64_t across_;
  int64_t panels_;
};

class IntegerMatMul : public Kernel {
 public:
  IntegerMatMul(Isa isa, const TensorView& constant_right, const TensorView& zero_points)
      : isa_(isa), panel_width_(routines_for(isa).panel_width) {
    if (!constant_right.present()) return;
    const PanelLayout layout(constant_right.shape, panel_width_);
    panels_ = Tensor::allocate(DType::kUint8, {layout.panels(), layout.panel_bytes()});
    for (int64_t panel = 0; panel < layout.panels(); ++panel)
      layout.pack(constant_right, zero_points, panel, panels_.bytes());
  }

  int64_t workspace_bytes(const KernelCall& call) const override {
    const PanelLayout layout(call.inputs[1].shape, panel_width_);
    return left_bytes(call.inputs[0]) + (panels_.present() ? 0 : layout.panels() * layout.panel_bytes());
  }

  void run(const KernelCall& call) const override {
    const BatchedProduct shape(call.inputs[0].shape, call.inputs[1].shape, call.outputs[0].shape, {});
    auto* const outputs = static_cast<int32_t*>(call.outputs[0].data);
    if (shape.depth == 0) return static_cast<void>(std::fill_n(outputs, call.outputs[0].count(), 0));
    const RowLayout rows = layout_of(call.inputs[0]);
    const PanelLayout layout(call.inputs[1].shape, panel_width_);
    const int32_t left_zero = zero_point_at(call.inputs[2], call.inputs[0].dtype, 0);
    encode_left(call, left_zero);
    const std::byte* const panels = panels_.present() ? panels_.bytes() : pack_right(call);
    const ProductPieces pieces(shape, kBlockRows, kTileRows, panel_width_);
    const int64_t cost = (pieces.block_rows + kTileRows) * layout.words_bytes() / kMultiplyAddsPerCost;
    parallel_work(call.pool, pieces.count, cost, [&](int64_t first, int64_t end, int /*thread*/) {
      for (int64_t index = first; index < end; ++index) {
        const ProductPieces::Piece piece = pieces[index];
        const int64_t row = shape.left_of(piece.product) * shape.rows + piece.row;
        const int64_t place = shape.right_of(piece.product) * pieces.panels + piece.panel;
        const std::byte* const panel = panels + place * layout.panel_bytes();
        int32_t* const output = outputs + (piece.product * shape.rows + piece.row) * shape.columns + piece.column;
        narrow_routines_for(isa_).multiply({.layout = rows,
                                            .input = encoded_rows(call) + row * rows.row_bytes(),
                                            .rows = piece.rows,
                                            .panel = {.words = panel, .block = rows.depth},
                                            .output = output,
                                            .output_stride = shape.columns,
                                            .columns = piece.columns,
                                            .upcoming = panels + (place + 1) % layout.panels() * layout.panel_bytes()});
        const auto* const column_sums = reinterpret_cast<const int32_t*>(panel + layout.words_bytes());
        quantized_routines_for(isa_).take_off_zero_points({output, shape.columns, piece.rows, piece.columns,
                                                           row_sums(call) + row, left_zero, column_sums,
                                                           column_sums + panel_width_});
      }
    });
  }

 private:
  RowLayout layout_of(const TensorView& left) const {
    const int64_t depth = round_up(std::max<int64_t>(left.shape.back(), 1), kChunk);
    return {byte_rows_for(isa_, false), depth, depth};
  }

  // The workspace holds each row's sum, then the encoded rows, and then any panels.
  static int32_t* row_sums(const KernelCall& call) { return reinterpret_cast<int32_t*>(call.workspace); }
  static std::byte* encoded_rows(const KernelCall& call) {
    return call.workspace + row_count(call.inputs[0]) * sizeof(int32_t);
  }
  int64_t left_bytes(const TensorView& left) const {
    return round_up(row_count(left) * (layout_of(left).row_bytes() + int64_t{sizeof(int32_t)}), kCacheLine);
  }

  void encode_left(const KernelCall& call, int32_t zero_point) const {
    const TensorView& left = call.inputs[0];
    const int64_t depth = left.shape.back();
    const RowLayout layout = layout_of(left);
    parallel_work(call.pool, row_count(left), layout.depth, [&](int64_t first, int64_t end, int /*thread*/) {
      for (int64_t row = first; row < end; ++row) {
        const int32_t sum = narrow_routines_for(isa_).encode_bytes(
            layout, static_cast<const uint8_t*>(left.data) + row * depth, left.dtype == DType::kUint8 ? kMiddle : 0,
            depth, encoded_rows(call) + row * layout.row_bytes());
        row_sums(call)[row] = static_cast<int32_t>(sum - depth * zero_point);
      }
    });
  }

  const std::byte* pack_right(const KernelCall& call) const {
    const PanelLayout layout(call.inputs[1].shape, panel_width_);
    std::byte* const panels = call.workspace + left_bytes(call.inputs[0]);
    parallel_work(call.pool, layout.panels(), 4 * layout.panel_bytes(),
                  [&](int64_t first, int64_t end, int /*thread*/) {
                    for (int64_t panel = first; panel < end; ++panel)
                      layout.pack(call.inputs[1], call.inputs[3], panel, panels);
                  });
    return panels;
  }

  Isa isa_;
  int64_t panel_width_;
  Tensor panels_;
};

}  // namespace

std::unique_ptr<Kernel> make_integer_matmul(Isa isa, const TensorView& constant_right, const TensorView& zero_points) {
  return std::make_unique<IntegerMatMul>(isa, constant_right, zero_points);
}

}  // namespace burnish::cpu
