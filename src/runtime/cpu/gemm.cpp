#include "runtime/cpu/kernels.h"
#include "runtime/cpu/operands.h"

namespace burnish::cpu {
namespace {

// A block of the input, a chunk of one panel and the next chunk take under 700 KB, so they stay in a second cache of 1
// MB. At 96 rows a core at full speed asks memory for only 4 GB/s of weights.
constexpr int64_t kBlockRows = 96;
constexpr int64_t kChunkDepth = 768;
// With one block the weights set the pace, and they arrive best when asked for less far ahead.
constexpr int64_t kStreamingChunkDepth = 384;
// An input deeper than one chunk is read again for each group of panels.
constexpr int64_t kGroupPanels = 4;
constexpr int64_t kLeastTasksPerThread = 8;

/// The panels of all of a GEMM's matrices, in one list.
class Panels {
 public:
  struct Panel {
    size_t matrix;
    int64_t column;
    const float* weights;
  };

  explicit Panels(std::vector<Tensor> matrices) : matrices_(std::move(matrices)) {
    for (size_t matrix = 0; matrix < matrices_.size(); ++matrix) {
      const Extents& shape = matrices_[matrix].shape;
      for (int64_t column = 0; column < shape[0] * shape[2]; column += shape[2]) {
        panels_.push_back({matrix, column, floats(matrices_[matrix]) + column * shape[1]});
      }
    }
  }

  int64_t count() const { return std::ssize(panels_); }
  int64_t depth() const { return matrices_.front().shape[1]; }
  const Panel& operator[](int64_t index) const { return panels_[index]; }

 private:
  std::vector<Tensor> matrices_;
  std::vector<Panel> panels_;
};

/// A product cut into tasks, each a block of rows times a group of panels, a chunk of the depth at a time.
struct Tiling {
  Tiling(const Panels& panels, int64_t rows, int threads) {
    const int64_t blocks = ceil_div(rows, kBlockRows);
    block_rows = round_up(ceil_div(rows, blocks), kTileRows);
    chunk_depth = ceil_div(panels.depth(), ceil_div(panels.depth(), blocks > 1 ? kChunkDepth : kStreamingChunkDepth));
    const int64_t most = blocks > 1 && chunk_depth < panels.depth() ? kGroupPanels : 1;
    group_panels = std::clamp<int64_t>(blocks * panels.count() / (kLeastTasksPerThread * threads), 1, most);
    groups = ceil_div(panels.count(), group_panels);
    tasks = ceil_div(rows, block_rows) * groups;
  }

  int64_t first_row(int64_t task) const { return task / groups * block_rows; }
  int64_t first_panel(int64_t task) const { return task % groups * group_panels; }

  int64_t block_rows;
  int64_t chunk_depth;
  int64_t group_panels;
  int64_t groups;
  int64_t tasks;
};

class Gemm : public Kernel {
 public:
  Gemm(const Routines& routines, Activation activation, std::vector<Tensor> weights, std::vector<Tensor> following)
      : routines_(routines), activation_(activation), panels_(std::move(weights)), following_(std::move(following)) {}

  void run(const KernelCall& call) const override {
    ThreadPool& pool = call.pool;
    const int64_t rows = row_count(call.inputs[0]);
    const Tiling tiling(panels_, rows, pool.size());
    const Tiling next(following_, rows, pool.size());
    pool.parallel_for(tiling.tasks, [&](int64_t task, int thread) {
      const bool has_more =
          task >= pool.share_start(tiling.tasks, thread) && task + 1 < pool.share_start(tiling.tasks, thread + 1);
      const float* afterwards = has_more ? panels_[tiling.first_panel(task + 1)].weights
                                         : following_[next.first_panel(pool.share_start(next.tasks, thread))].weights;
      run_task(call, tiling, task, afterwards);
    });
  }

 private:
  // `afterwards` is the first chunk of weights that this thread is likely to need after this task.
  void run_task(const KernelCall& call, const Tiling& tiling, int64_t task, const float* afterwards) const {
    const int64_t depth = panels_.depth();
    const int64_t panel_width = routines_.panel_width;
    const int64_t row = tiling.first_row(task);
    const int64_t rows = std::min(tiling.block_rows, row_count(call.inputs[0]) - row);
    const int64_t first = tiling.first_panel(task);
    const int64_t end = std::min(panels_.count(), first + tiling.group_panels);
    for (int64_t k = 0; k < depth; k += tiling.chunk_depth) {
      const bool finishing = k + tiling.chunk_depth >= depth;
      const float* next_chunk =
          finishing ? afterwards : panels_[first].weights + (k + tiling.chunk_depth) * panel_width;
      for (int64_t index = first; index < end; ++index) {
        const Panels::Panel& panel = panels_[index];
        const TensorView& output = call.outputs[panel.matrix];
        const int64_t width = output.shape.back();
        const int64_t corner = row * width + panel.column;
        routines_.multiply_panel(
            {.input = floats(call.inputs[0]) + row * depth + k,
             .input_stride = depth,
             .rows = rows,
             .panel = panel.weights + k * panel_width,
             .depth = std::min(tiling.chunk_depth, depth - k),
             .output = floats(output) + corner,
             .output_stride = width,
             .columns = std::min(panel_width, width - panel.column),
             .resume = k > 0,
             .bias = advanced(floats(call.inputs[2 + 2 * panel.matrix]), panel.column),
             .activation = finishing ? activation_ : Activation::kNone,
             .residual = finishing ? advanced(floats(call.inputs[1]), corner) : nullptr,
             .upcoming = index + 1 < end ? panels_[index + 1].weights + k * panel_width : next_chunk});
      }
    }
  }

  const Routines& routines_;
  Activation activation_;
  Panels panels_;
  Panels following_;
};

}  // namespace

std::unique_ptr<Kernel> make_gemm(const Routines& routines, Activation activation, std::vector<Tensor> weights,
                                  std::vector<Tensor> following) {
  return std::make_unique<Gemm>(routines, activation, std::move(weights), std::move(following));
}

}  // namespace burnish::cpu
