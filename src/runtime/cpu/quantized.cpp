#include "runtime/cpu/quantized.h"

#include <cmath>

#include "base/memory.h"
#include "runtime/cpu/batched_product.h"
#include "runtime/cpu/operands.h"
#include "runtime/cpu/parallel_work.h"
#include "runtime/cpu/routines.h"

namespace burnish::cpu {
namespace {

constexpr int64_t kBlockRows = 96;
constexpr int64_t kMultiplyAddsPerCost = 8;

/// A right operand as [matrices, panels, pairs, panel_width, 2], padded with zeros.
class PanelLayout {
 public:
  PanelLayout(const Extents& right, int64_t width)
      : depth_(right[std::max(right.rank() - 2, 0)]),
        columns_(right.rank() == 1 ? 1 : right.back()),
        shape_{right.count(0, std::max(right.rank() - 2, 0)), ceil_div(columns_, width), ceil_div(depth_, 2), width,
               2} {}

  const Extents& shape() const { return shape_; }
  int64_t panels() const { return shape_.count(0, 2); }
  int64_t panel_size() const { return shape_.count(2, 5); }

  void pack(const TensorView& right, const TensorView& zero_points, int64_t panel, int16_t* all) const {
    right.dtype == DType::kInt8 ? pack_as<int8_t>(right, zero_points, panel, all + panel * panel_size())
                                : pack_as<uint8_t>(right, zero_points, panel, all + panel * panel_size());
  }

 private:
  template <class Byte>
  void pack_as(const TensorView& right, const TensorView& zero_points, int64_t panel, int16_t* target) const {
    const int64_t width = shape_[3];
    const int64_t first = panel % shape_[1] * width;
    const int64_t columns = std::min(width, columns_ - first);
    const Byte none = 0;
    const int64_t zero_stride = zero_points.count() > 1 ? 1 : 0;
    const Byte* zeros =
        zero_points.present() ? static_cast<const Byte*>(zero_points.data) + first * zero_stride : &none;
    const Byte* row = static_cast<const Byte*>(right.data) + panel / shape_[1] * depth_ * columns_ + first;
    std::fill_n(target, panel_size(), 0);
    for (int64_t k = 0; k < depth_; ++k, row += columns_) {
      int16_t* const to = target + k / 2 * 2 * width + k % 2;
      for (int64_t column = 0; column < columns; ++column) to[2 * column] = row[column] - zeros[column * zero_stride];
    }
  }

  int64_t depth_;
  int64_t columns_;
  Extents shape_;
};

class IntegerMatMul : public Kernel {
 public:
  IntegerMatMul(const QuantizedRoutines& routines, const TensorView& constant_right, const TensorView& zero_points)
      : routines_(routines) {
    if (!constant_right.present()) return;
    const PanelLayout layout(constant_right.shape, routines_.panel_width);
    panels_ = Tensor::allocate(DType::kInt16, layout.shape());
    for (int64_t panel = 0; panel < layout.panels(); ++panel) {
      layout.pack(constant_right, zero_points, panel, static_cast<int16_t*>(panels_.data));
    }
  }

  int64_t workspace_bytes(const KernelCall& call) const override {
    const PanelLayout layout(call.inputs[1].shape, routines_.panel_width);
    return left_bytes(call.inputs[0]) + (panels_.present() ? 0 : byte_size(DType::kInt16, layout.shape().count()));
  }

  void run(const KernelCall& call) const override {
    const BatchedProduct shape(call.inputs[0].shape, call.inputs[1].shape, call.outputs[0].shape, {});
    const int64_t pairs = ceil_div(shape.depth, 2);
    const int16_t* const left = widen_left(call);
    const int16_t* const panels = panels_.present() ? static_cast<const int16_t*>(panels_.data) : pack_right(call);
    const ProductPieces pieces(shape, kBlockRows, kTileRows, routines_.panel_width);
    const int64_t panel_size = 2 * pairs * pieces.panel_width;
    const int64_t cost = (pieces.block_rows + kTileRows) * panel_size / kMultiplyAddsPerCost;
    parallel_work(call.pool, pieces.count, cost, [&](int64_t first, int64_t end, int /*thread*/) {
      for (int64_t index = first; index < end; ++index) {
        const ProductPieces::Piece piece = pieces[index];
        const int64_t corner = (piece.product * shape.rows + piece.row) * shape.columns + piece.column;
        routines_.multiply(
            {.left = left + (shape.left_of(piece.product) * shape.rows + piece.row) * 2 * pairs,
             .panel = panels + (shape.right_of(piece.product) * pieces.panels + piece.panel) * panel_size,
             .output = static_cast<int32_t*>(call.outputs[0].data) + corner,
             .output_stride = shape.columns,
             .rows = piece.rows,
             .pairs = pairs,
             .columns = piece.columns});
      }
    });
  }

 private:
  static int64_t left_bytes(const TensorView& left) {
    return round_up(byte_size(DType::kInt16, row_count(left) * round_up(left.shape.back(), 2)), kCacheLine);
  }

  const int16_t* widen_left(const KernelCall& call) const {
    const TensorView& left = call.inputs[0];
    const int64_t depth = left.shape.back();
    const auto zero_point = static_cast<int16_t>(call.inputs[2].present() ? call.inputs[2].integer_at(0) : 0);
    auto* const wide = reinterpret_cast<int16_t*>(call.workspace);
    parallel_work(call.pool, row_count(left), depth / 2, [&](int64_t first, int64_t end, int /*thread*/) {
      for (int64_t row = first; row < end; ++row) {
        int16_t* const to = wide + row * round_up(depth, 2);
        routines_.widen(left.dtype, left.bytes() + row * depth, zero_point, depth, to);
        if (depth % 2 != 0) to[depth] = 0;
      }
    });
    return wide;
  }

  const int16_t* pack_right(const KernelCall& call) const {
    const PanelLayout layout(call.inputs[1].shape, routines_.panel_width);
    auto* const panels = reinterpret_cast<int16_t*>(call.workspace + left_bytes(call.inputs[0]));
    parallel_work(call.pool, layout.panels(), 4 * layout.panel_size(), [&](int64_t first, int64_t end, int /*thread*/) {
      for (int64_t panel = first; panel < end; ++panel) layout.pack(call.inputs[1], call.inputs[3], panel, panels);
    });
    return panels;
  }

  const QuantizedRoutines& routines_;
  Tensor panels_;
};

class DynamicQuantize : public Kernel {
 public:
  DynamicQuantize(const QuantizedRoutines& routines, const Operator& definition)
      : routines_(routines), definition_(definition) {}

  int64_t scratch_bytes() const override { return sizeof(Bounds); }

  void run(const KernelCall& call) const override {
    const Bounds bounds = bounds_of(call);
    // The two ends have the same scale and zero point as the whole.
    std::array ends = {bounds.least, bounds.most};
    std::array<uint8_t, 2> unused{};
    const std::array inputs = {TensorView{DType::kFloat32, {2}, ends.data()}};
    const std::array outputs = {TensorView{DType::kUint8, {2}, unused.data()}, call.outputs[1], call.outputs[2]};
    definition_.reference({definition_.attributes, inputs, outputs});
    const float scale = *floats(call.outputs[1]);
    if (!bounds.finite || !std::isnormal(scale)) {
      return definition_.reference({definition_.attributes, call.inputs, call.outputs});
    }
    const uint8_t zero_point = *static_cast<const uint8_t*>(call.outputs[2].data);
    parallel_work(call.pool, call.inputs[0].count(), 2, [&](int64_t first, int64_t end, int /*thread*/) {
      routines_.quantize(floats(call.inputs[0]) + first, scale, zero_point, end - first,
                         static_cast<uint8_t*>(call.outputs[0].data) + first);
    });
  }

 private:
  Bounds bounds_of(const KernelCall& call) const {
    const auto of_thread = [&](int thread) -> Bounds& { return *reinterpret_cast<Bounds*>(call.scratch_of(thread)); };
    const auto extend = [](Bounds& all, const Bounds& more) {
      all = {std::min(all.least, more.least), std::max(all.most, more.most), all.finite && more.finite};
    };
    for (int thread = 0; thread < call.pool.size(); ++thread) of_thread(thread) = {};
    parallel_work(call.pool, call.inputs[0].count(), 1, [&](int64_t first, int64_t end, int thread) {
      extend(of_thread(thread), routines_.bounds_of(floats(call.inputs[0]) + first, end - first));
    });
    for (int thread = 1; thread < call.pool.size(); ++thread) extend(of_thread(0), of_thread(thread));
    return of_thread(0);
  }

  const QuantizedRoutines& routines_;
  const Operator& definition_;
};

}  // namespace

std::unique_ptr<Kernel> make_integer_matmul(Isa isa, const TensorView& constant_right, const TensorView& zero_points) {
  return std::make_unique<IntegerMatMul>(quantized_routines_for(isa), constant_right, zero_points);
}

std::unique_ptr<Kernel> make_dynamic_quantize(Isa isa, const Operator& definition) {
  return std::make_unique<DynamicQuantize>(quantized_routines_for(isa), definition);
}

}  // namespace burnish::cpu
