#include <cstdlib>

#include "runtime/cpu/kernels.h"
#include "runtime/cpu/operands.h"

namespace burnish::cpu {
namespace {

int64_t knob(const char* name, int64_t fallback) {
  const char* v = std::getenv(name);
  return v ? std::atoll(v) : fallback;
}
const int64_t kBlockRows = knob("MC", 192);
const int64_t kChunkDepth = knob("KC", 384);
const int64_t kGroupPanels = knob("NG", 4);

/// One call of a Gemm, cut into tasks of a block of rows and a group of panels. The panels of all of its matrices
/// are numbered in one run.
class Product {
 public:
  Product(const KernelCall& call, const Routines& routines, Activation activation)
      : call_(call),
        routines_(routines),
        activation_(activation),
        rows_(row_count(call.inputs[0])),
        depth_(call.inputs[0].shape.back()) {
    for (size_t matrix = 0; matrix < call.outputs.size(); ++matrix) panels_ += weights_of(matrix).shape[0];
    const int64_t threads = call.pool.size();
    int64_t blocks = ceil_div(rows_, kBlockRows);
    if (blocks > 1) blocks = round_up(blocks, threads);
    block_rows_ = round_up(ceil_div(rows_, blocks), kTileRows);
    chunk_depth_ = ceil_div(depth_, ceil_div(depth_, kChunkDepth));
    group_panels_ = blocks > 1 && chunk_depth_ < depth_ ? kGroupPanels : 1;
    groups_ = ceil_div(panels_, group_panels_);
  }

  int64_t task_count() const { return ceil_div(rows_, block_rows_) * groups_; }

  void run(int64_t task) const {
    const int64_t row = task / groups_ * block_rows_;
    const int64_t first = task % groups_ * group_panels_;
    const int64_t end = std::min(panels_, first + group_panels_);
    for (int64_t k = 0; k < depth_; k += chunk_depth_) {
      const bool finishing = k + chunk_depth_ >= depth_;
      for (int64_t index = first; index < end; ++index) {
        const Panel panel = panel_at(index);
        const float* upcoming = index + 1 < end ? panel_at(index + 1).weights + k * routines_.panel_width
                                : finishing     ? panel_at(end % panels_).weights
                                                : panel_at(first).weights + (k + chunk_depth_) * routines_.panel_width;
        const TensorView& output = call_.outputs[panel.matrix];
        const int64_t width = output.shape.back();
        const int64_t corner = row * width + panel.column;
        routines_.multiply_panel({.input = floats(call_.inputs[0]) + row * depth_ + k,
                                  .input_stride = depth_,
                                  .rows = std::min(block_rows_, rows_ - row),
                                  .panel = panel.weights + k * routines_.panel_width,
                                  .depth = std::min(chunk_depth_, depth_ - k),
                                  .output = floats(output) + corner,
                                  .output_stride = width,
                                  .columns = std::min(routines_.panel_width, width - panel.column),
                                  .resume = k > 0,
                                  .bias = advanced(floats(bias_of(panel.matrix)), panel.column),
                                  .activation = finishing ? activation_ : Activation::kNone,
                                  .residual = finishing ? advanced(floats(call_.inputs[1]), corner) : nullptr,
                                  .upcoming = upcoming});
      }
    }
  }

 private:
  struct Panel {
    size_t matrix;
    int64_t column;
    const float* weights;
  };

  const TensorView& bias_of(size_t matrix) const { return call_.inputs[2 + 2 * matrix]; }
  const TensorView& weights_of(size_t matrix) const { return call_.inputs[3 + 2 * matrix]; }

  Panel panel_at(int64_t index) const {
    size_t matrix = 0;
    while (index >= weights_of(matrix).shape[0]) index -= weights_of(matrix++).shape[0];
    const int64_t column = index * routines_.panel_width;
    return {matrix, column, floats(weights_of(matrix)) + column * depth_};
  }

  const KernelCall& call_;
  const Routines& routines_;
  Activation activation_;
  int64_t rows_;
  int64_t depth_;
  int64_t panels_ = 0;
  int64_t block_rows_;
  int64_t chunk_depth_;
  int64_t group_panels_;
  int64_t groups_;
};

class Gemm : public Kernel {
 public:
  Gemm(const Routines& routines, Activation activation) : routines_(routines), activation_(activation) {}

  void run(const KernelCall& call) const override {
    const Product product(call, routines_, activation_);
    call.pool.parallel_for(product.task_count(), [&](int64_t task, int) { product.run(task); });
  }

 private:
  const Routines& routines_;
  Activation activation_;
};

}  // namespace

std::unique_ptr<Kernel> make_gemm(const Routines& routines, Activation activation) {
  return std::make_unique<Gemm>(routines, activation);
}

}  // namespace burnish::cpu
