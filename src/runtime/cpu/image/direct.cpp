// Convolution as an implicit matrix product: output pixels are its rows, and taps times channels its depth.
#include "base/caches.h"
#include "runtime/cpu/image/convolution.h"
#include "runtime/cpu/operands.h"
#include "runtime/cpu/routines.h"

namespace burnish::cpu {
namespace {

// A block of the input, a chunk of one panel and the next of each stay in the second cache.
constexpr int64_t kBlockRows = 96;
constexpr int64_t kChunkDepthPerMegabyte = 576;
// Up to this many rows are one block, and threads share out the panels, so that each weight is read by one core.
constexpr int64_t kLoneBlockRows = 256;
// The weights then set the pace, and arrive best when asked for less far ahead.
constexpr int64_t kStreamingChunkDepth = 256;
constexpr int64_t kChunkTaps = 64;
// The outputs that share one table of pointers. The panels of small groups are cheap, so more of those do.
constexpr int64_t kTaskColumns = 256;
constexpr int64_t kGroupedTaskPanels = 32;
constexpr int64_t kLeastTasksPerThread = 8;
// The next block of the input is fetched behind the arithmetic, if the cache has room for this many of it.
constexpr int64_t kCacheSharesToFetch = 4;

using Tap = FilterLayout::Tap;
using Panel = FilterLayout::Panel;

struct Tables {
  const float* inputs[kChunkTaps * kLoneBlockRows];
  int64_t output_offsets[kLoneBlockRows];
};

/// The outputs along one axis that get the same taps: all, or when transposed those a stride apart.
struct Lattice {
  Lattice(const ops::WindowAxis& axis, bool transposed, int64_t first)
      : axis(axis),
        transposed(transposed),
        first(first),
        output_step(transposed ? axis.stride : 1),
        input_step(transposed ? 1 : axis.stride),
        count(ceil_div(axis.output - first, output_step)) {}

  int64_t phase() const { return (first + axis.pad_before) % output_step; }
  int64_t source(int64_t index, int64_t tap) const {
    return transposed ? index + (first + axis.pad_before - tap * axis.dilation) / axis.stride : axis.source(index, tap);
  }

  const ops::WindowAxis& axis;
  bool transposed;
  int64_t first, output_step, input_step, count;
};

bool merges_rows(const Convolution& convolution) {
  const FilterLayout& filters = convolution.filters;
  const ops::WindowAxis& across = convolution.window.across;
  return filters.kind() != FilterLayout::Kind::kDepthwise && filters.groups() == 1 && filters.inputs() < kFewChannels &&
         !filters.window().transposed() && across.dilation == 1 &&
         std::max(across.pad_before, across.pad_after) < across.size;
}

/// The work, cut into tasks: a block of the pixels of one phase, times some panels.
class Tasks {
 public:
  Tasks(const Convolution& convolution, bool merged, int threads)
      : convolution_(convolution),
        window_(convolution.window),
        panels_(convolution.filters.panels()),
        transposed_(convolution.filters.window().transposed()),
        channels_(convolution.filters.groups() * convolution.filters.inputs()),
        merged_taps_(merged ? window_.across.size : 1),
        run_(convolution.filters.inputs() * merged_taps_),
        phases_across_(transposed_ ? std::min(window_.across.stride, window_.across.output) : 1),
        phases_(phases_across_ * (transposed_ ? std::min(window_.down.stride, window_.down.output) : 1)) {
    const int64_t rows =
        window_.batch * Lattice(window_.down, transposed_, 0).count * Lattice(window_.across, transposed_, 0).count;
    const int64_t panels = std::ssize(panels_);
    const bool lone = rows <= kLoneBlockRows && (panels * phases_ % threads == 0 || panels >= int64_t{4} * threads);
    tiles_ = ceil_div(rows, kTileRows);
    blocks_ = lone ? 1 : std::min(tiles_, round_up(ceil_div(rows, kBlockRows), threads));
    chunk_depth_ = lone ? kStreamingChunkDepth : kChunkDepthPerMegabyte * second_cache_bytes() >> 20;
    const int64_t most =
        convolution.filters.groups() > 1 ? kGroupedTaskPanels : kTaskColumns / convolution.routines.panel_width;
    task_panels_ = std::clamp<int64_t>(blocks_ * phases_ * panels / (kLeastTasksPerThread * threads), 1, most);
    parts_ = ceil_div(panels, task_panels_);
  }

  int64_t count() const { return blocks_ * phases_ * parts_; }

  void run(int64_t index, Tables& tables) const {
    const Task task = task_at(index);
    if (task.rows <= 0) return;
    const Task next = task_at((index + 1) % count());
    // A phase with no taps is one empty chunk, for its bias and epilogue.
    const int64_t depth = task.first_tap == task.end_tap ? run_ : ceil_div(run_, ceil_div(run_, chunk_depth_));
    const int64_t most_taps = std::clamp<int64_t>(chunk_depth_ / run_, 1, kChunkTaps);
    const int64_t taps = std::max<int64_t>(task.end_tap - task.first_tap, 1);
    const int64_t chunk_taps = ceil_div(taps, ceil_div(taps, most_taps));
    TapProduct product{.inputs = tables.inputs,
                       .rows = task.rows,
                       .output_offsets = tables.output_offsets,
                       .upcoming_input = next_block_of(task, taps * run_)};
    for (int64_t tap = task.first_tap; tap < task.first_tap + taps; tap += chunk_taps) {
      product.taps = std::min(chunk_taps, task.end_tap - tap);
      fill(tables, task, tap, product.taps);
      for (int64_t k = 0; k < run_; k += depth) {
        product.depth = std::min(depth, run_ - k);
        product.resume = tap > task.first_tap || k > 0;
        const int64_t start = tap * run_ + k;
        const int64_t end = start + product.taps * product.depth;
        const bool finishing = end >= task.end_tap * run_;
        const float* afterwards =
            finishing ? weights_at(next.first_panel, next.first_tap * run_) : weights_at(task.first_panel, end);
        for (int64_t panel = task.first_panel; panel < task.end_panel; ++panel) {
          product.input_offset = panels_[panel].first_input + k;
          product.panel = weights_at(panel, start);
          product.upcoming = panel + 1 < task.end_panel ? weights_at(panel + 1, start) : afterwards;
          multiply(product, panels_[panel], finishing);
        }
      }
    }
  }

 private:
  struct Task {
    Lattice down, across;
    int64_t first_row, rows;
    int64_t first_tap, end_tap;
    int64_t first_panel, end_panel;
  };

  Task task_at(int64_t index) const {
    const int64_t block = index / parts_ / phases_;
    const int64_t phase = index / parts_ % phases_;
    const Lattice down(window_.down, transposed_, phase / phases_across_);
    const Lattice across(window_.across, transposed_, phase % phases_across_);
    const std::vector<Tap>& all = convolution_.filters.taps();
    const auto taps = std::ranges::equal_range(all, std::pair(down.phase(), across.phase()), {}, &Tap::phase);
    const auto start_of = [&](int64_t number) {
      return (tiles_ / blocks_ * number + tiles_ % blocks_ * number / blocks_) * kTileRows;
    };
    const int64_t end_row = std::min(start_of(block + 1), window_.batch * down.count * across.count);
    const int64_t panel = index % parts_ * task_panels_;
    return {.down = down,
            .across = across,
            .first_row = start_of(block),
            .rows = end_row - start_of(block),
            .first_tap = (taps.begin() - all.begin()) / merged_taps_,
            .end_tap = (taps.end() - all.begin()) / merged_taps_,
            .first_panel = panel,
            .end_panel = std::min(std::ssize(panels_), panel + task_panels_)};
  }

  const float* weights_at(int64_t panel, int64_t depth) const {
    return convolution_.weights + panels_[panel].offset + depth * panels_[panel].width;
  }

  // Points each tap of each pixel at its input, or at zeros in the padding.
  void fill(Tables& tables, const Task& task, int64_t first_tap, int64_t taps) const {
    const Lattice& down = task.down;
    const Lattice& across = task.across;
    const int64_t width = across.axis.input;
    const int64_t step = across.input_step;
    const int64_t channels = channels_;
    const int64_t outputs = convolution_.destination.columns;
    const float* const zeros = convolution_.zeros;
    int64_t x = task.first_row % across.count;
    for (int64_t line = task.first_row / across.count, done = 0; done < task.rows; ++line, x = 0) {
      const int64_t image = line / down.count;
      const int64_t y = line % down.count;
      const int64_t length = std::min(task.rows - done, across.count - x);
      const int64_t output_row = image * down.axis.output + down.first + y * down.output_step;
      const int64_t offset = (output_row * across.axis.output + across.first + x * across.output_step) * outputs;
      const int64_t offset_step = across.output_step * outputs;
      for (int64_t i = 0; i < length; ++i) tables.output_offsets[done + i] = offset + i * offset_step;
      for (int64_t number = 0; number < taps; ++number) {
        const Tap& tap = convolution_.filters.taps()[(first_tap + number) * merged_taps_];
        const float** const pointers = tables.inputs + number * task.rows + done;
        const int64_t row = down.source(y, tap.row);
        const int64_t column = across.source(x, tap.column);
        int64_t first = 0;
        int64_t end = row >= 0 && row < down.axis.input ? length : 0;
        while (first < end && column + first * step < 0) ++first;
        while (first < end && column + (end - 1) * step >= width) --end;
        std::fill(pointers, pointers + first, zeros);
        std::fill(pointers + end, pointers + length, zeros);
        if (first == end) continue;
        const float* pixel =
            convolution_.input + ((image * down.axis.input + row) * width + column + first * step) * channels;
        for (int64_t i = first; i < end; ++i, pixel += step * channels) pointers[i] = pixel;
      }
      done += length;
    }
  }

  // This task's share of the input that the next block adds, taking the pixels to be spread evenly over the input.
  Lookahead next_block_of(const Task& task, int64_t depth) const {
    const ops::WindowAxis& down = window_.down;
    const int64_t pixel_bytes = channels_ * int64_t{sizeof(float)};
    const int64_t row_bytes = down.input * window_.across.input / (task.down.count * task.across.count) * pixel_bytes;
    const bool skips_rows = !transposed_ && down.stride > down.size;
    if (blocks_ == 1 || skips_rows || task.rows * row_bytes > second_cache_bytes() / kCacheSharesToFetch) {
      return {reinterpret_cast<const char*>(convolution_.zeros), 0};
    }
    const int64_t steps = ceil_div(task.rows, kTileRows) * depth;
    const int64_t step = ceil_div(task.rows * row_bytes, steps * std::ssize(panels_));
    const int64_t next = task.first_row + task.rows;
    const int64_t line = next / task.across.count;
    const int64_t row = line / task.down.count * down.input + task.down.source(line % task.down.count, down.size - 1);
    const int64_t pixel = row * window_.across.input + next % task.across.count * task.across.input_step;
    return {reinterpret_cast<const char*>(convolution_.input) + pixel * pixel_bytes + task.first_panel * steps * step,
            step};
  }

  void multiply(TapProduct& product, const Panel& panel, bool finishing) const {
    product.destination = convolution_.destination_of(panel);
    if (!finishing) {
      product.destination.residual = nullptr;
      product.destination.epilogue = {};
    }
    switch (convolution_.filters.kind()) {
      case FilterLayout::Kind::kDense: convolution_.routines.multiply(product); break;
      case FilterLayout::Kind::kDepthwise: convolution_.routines.multiply_depthwise(product); break;
      case FilterLayout::Kind::kColumns: convolution_.routines.multiply_column(product); break;
    }
    Lookahead& ahead = product.upcoming_input;
    ahead.next += ahead.step * ceil_div(product.rows, kTileRows) * product.taps * product.depth;
  }

  const Convolution& convolution_;
  const ImageWindow& window_;
  const std::vector<Panel>& panels_;
  bool transposed_;
  int64_t channels_;
  int64_t merged_taps_;  // How many of the filters' taps make one here.
  int64_t run_;          // The depth of one.
  int64_t phases_across_;
  int64_t phases_;
  int64_t tiles_;
  int64_t blocks_;
  int64_t chunk_depth_;
  int64_t task_panels_;
  int64_t parts_;
};

// A run cannot be partly zeros, so the rows are copied with their padding.
Convolution with_padded_rows(const Convolution& convolution, const KernelCall& call) {
  const ops::WindowAxis& across = convolution.window.across;
  const int64_t channels = convolution.filters.inputs();
  auto* const copy = reinterpret_cast<float*>(call.workspace);
  Convolution padded = convolution;
  padded.input = copy;
  padded.window.across.input += across.pad_before + across.pad_after;
  padded.window.across.pad_before = padded.window.across.pad_after = 0;
  const int64_t length = padded.window.across.input * channels;
  parallel_ranges(call.pool, padded.window.batch * padded.window.down.input, length,
                  [&](int64_t first, int64_t end, int /*thread*/) {
                    for (int64_t row = first; row < end; ++row) {
                      float* to = std::fill_n(copy + row * length, across.pad_before * channels, 0.0F);
                      to = std::copy_n(convolution.input + row * across.input * channels, across.input * channels, to);
                      std::fill_n(to, across.pad_after * channels, 0.0F);
                    }
                  });
  return padded;
}

}  // namespace

int64_t direct_scratch_bytes() { return sizeof(Tables); }

int64_t direct_workspace_bytes(const Convolution& convolution) {
  const auto& [batch, down, across] = convolution.window;
  const int64_t padding = across.pad_before + across.pad_after;
  if (!merges_rows(convolution) || padding == 0) return 0;
  return byte_size(DType::kFloat32,
                   Extents{batch, down.input, across.input + padding, convolution.filters.inputs()}.count());
}

void convolve_directly(const Convolution& convolution, const KernelCall& call) {
  const Convolution ready = direct_workspace_bytes(convolution) > 0 ? with_padded_rows(convolution, call) : convolution;
  const Tasks tasks(ready, merges_rows(convolution), call.pool.size());
  call.pool.parallel_for(tasks.count(), [&](int64_t task, int thread) {
    tasks.run(task, *reinterpret_cast<Tables*>(call.scratch_of(thread)));
  });
}

}  // namespace burnish::cpu
