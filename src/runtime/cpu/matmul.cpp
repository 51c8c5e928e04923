#include "runtime/cpu/matmul.h"

#include "runtime/cpu/operands.h"
#include "runtime/cpu/parallel_work.h"
#include "runtime/cpu/routines.h"

namespace burnish::cpu {
namespace {

// A chunk of a panel is packed once for each block, which costs about as much as multiplying it with six rows. The
// block's chunk, of 192 KB, stays in the second cache while the panels pass.
constexpr int64_t kBlockRows = 192;
constexpr int64_t kChunkDepth = 256;
// The piece of a matrix-vector product's result that one task makes, a whole number of lines.
constexpr int64_t kVectorPiece = 256;
constexpr int64_t kMultiplyAddsPerCost = 4;

class MatMul : public Kernel {
 public:
  MatMul(const MatMulRoutines& routines, const MatMulSettings& settings, const TensorView& constant_right)
      : routines_(routines), transposed_(settings.transposed), alpha_(settings.alpha), beta_(settings.beta) {
    if (constant_right.shape.rank() >= 2 && constant_right.count() > 0) pack_all(constant_right);
  }

  int64_t scratch_bytes() const override { return byte_size(DType::kFloat32, kChunkDepth * routines_.panel_width); }

  void run(const KernelCall& call) const override {
    const BatchedProduct shape(call.inputs[0].shape, call.inputs[1].shape, call.outputs[0].shape, transposed_);
    if (shape.depth == 0) {
      std::fill_n(floats(call.outputs[0]), call.outputs[0].count(), 0.0F);
    } else if (shape.columns == 1 || shape.rows == 1) {
      multiply_vectors(call, shape);
    } else {
      multiply_matrices(call, shape);
    }
    const bool adds = beta_ != 0 && call.inputs[2].present();
    if (adds || alpha_ != 1) scale_and_add(call, adds ? call.inputs[2] : TensorView());
  }

 private:
  static StridedMatrix matrix_at(const TensorView& operand, int64_t index, int64_t rows, int64_t columns,
                                 bool transposed) {
    const float* start = floats(operand) + index * rows * columns;
    return transposed ? StridedMatrix{start, 1, rows} : StridedMatrix{start, columns, 1};
  }

  void pack_all(const TensorView& right) {
    const int rank = right.shape.rank();
    const int64_t depth = right.shape[rank - (transposed_.right ? 1 : 2)];
    const int64_t columns = right.shape[rank - (transposed_.right ? 2 : 1)];
    const int64_t width = routines_.panel_width;
    if (columns < width) return;  // The padding would be most of it.
    panels_ =
        Tensor::allocate(DType::kFloat32, {right.shape.count(0, rank - 2), ceil_div(columns, width), depth, width});
    float* panel = floats(panels_);
    for (int64_t index = 0; index < panels_.shape[0]; ++index) {
      const StridedMatrix matrix = matrix_at(right, index, depth, columns, transposed_.right);
      for (int64_t column = 0; column < columns; column += width, panel += depth * width) {
        routines_.pack(matrix.from(0, column), depth, std::min(width, columns - column), panel);
      }
    }
  }

  // Each element of the matrix is used once, so it is read where it lies. A vector is consecutive, transposed or not.
  void multiply_vectors(const KernelCall& call, const BatchedProduct& shape) const {
    const int64_t length = shape.rows * shape.columns;
    const int64_t pieces = ceil_div(length, kVectorPiece);
    const auto multiply = [&](int64_t first, int64_t end, int /*thread*/) {
      for (int64_t index = first; index < end; ++index) {
        const int64_t product = index / pieces;
        const int64_t start = index % pieces * kVectorPiece;
        const auto [left, right] = operands_of(call, shape, product);
        const StridedMatrix matrix = shape.columns == 1 ? left : right.transposed();
        routines_.multiply_vector(matrix.from(start, 0), shape.columns == 1 ? right.start : left.start,
                                  std::min(kVectorPiece, length - start), shape.depth,
                                  floats(call.outputs[0]) + product * length + start);
      }
    };
    parallel_work(call.pool, shape.count * pieces, std::min(length, kVectorPiece) * shape.depth, multiply);
  }

  void multiply_matrices(const KernelCall& call, const BatchedProduct& shape) const {
    const ProductPieces pieces(shape, kBlockRows, kTileRows, routines_.panel_width);
    const int64_t cost = (pieces.block_rows + kTileRows) * shape.depth * pieces.panel_width / kMultiplyAddsPerCost;
    parallel_work(call.pool, pieces.count, cost, [&](int64_t first, int64_t end, int thread) {
      for (int64_t index = first; index < end; ++index) {
        multiply_piece(call, shape, pieces[index], reinterpret_cast<float*>(call.scratch_of(thread)));
      }
    });
  }

  void multiply_piece(const KernelCall& call, const BatchedProduct& shape, const ProductPieces::Piece& piece,
                      float* scratch) const {
    const int64_t width = routines_.panel_width;
    const auto [left, right] = operands_of(call, shape, piece.product);
    const int64_t chunk = ceil_div(shape.depth, ceil_div(shape.depth, kChunkDepth));
    // Packing gains nothing where the rows are read once, or are as close as a panel's.
    const bool in_place =
        !transposed_.right && piece.columns == width && (piece.rows <= kTileRows || shape.columns == width);
    float* const output =
        floats(call.outputs[0]) + (piece.product * shape.rows + piece.row) * shape.columns + piece.column;
    for (int64_t k = 0; k < shape.depth; k += chunk) {
      const int64_t depth = std::min(chunk, shape.depth - k);
      StridedMatrix panel = {scratch, width, 1};
      if (panels_.present()) {
        const int64_t number = shape.right_of(piece.product) * panels_.shape[1] + piece.panel;
        panel.start = floats(panels_) + (number * shape.depth + k) * width;
      } else if (in_place) {
        panel = right.from(k, piece.column);
      } else {
        routines_.pack(right.from(k, piece.column), depth, piece.columns, scratch);
      }
      routines_.multiply({left.from(piece.row, k), panel.start, panel.row_stride, output, shape.columns, piece.rows,
                          depth, piece.columns, k > 0});
    }
  }

  void scale_and_add(const KernelCall& call, const TensorView& addend) const {
    const TensorView& output = call.outputs[0];
    const Extents strides = ops::broadcast_strides(addend.shape, output.shape);
    const float zero = 0;
    const float* const terms = addend.present() ? floats(addend) : &zero;
    const int last = output.shape.rank() - 1;
    const int64_t columns = output.shape[last];
    parallel_work(call.pool, output.count() / columns, 4 * columns, [&](int64_t first, int64_t end, int /*thread*/) {
      for (int64_t row = first; row < end; ++row) {
        float* const sums = floats(output) + row * columns;
        const float* const line = terms + ops::offset_at(row, output.shape, last, strides);
        for (int64_t column = 0; column < columns; ++column) {
          sums[column] = alpha_ * sums[column] + beta_ * line[column * strides[last]];
        }
      }
    });
  }

  std::pair<StridedMatrix, StridedMatrix> operands_of(const KernelCall& call, const BatchedProduct& shape,
                                                      int64_t product) const {
    return {matrix_at(call.inputs[0], shape.left_of(product), shape.rows, shape.depth, transposed_.left),
            matrix_at(call.inputs[1], shape.right_of(product), shape.depth, shape.columns, transposed_.right)};
  }

  const MatMulRoutines& routines_;
  BatchedProduct::Transposed transposed_;
  float alpha_;
  float beta_;
  Tensor panels_;  // [matrices, panels, depth, panel_width], or absent.
};

}  // namespace

std::unique_ptr<Kernel> make_matmul(Isa isa, const MatMulSettings& settings, const TensorView& constant_right) {
  return std::make_unique<MatMul>(matmul_routines_for(isa), settings, constant_right);
}

}  // namespace burnish::cpu
