// Winograd's method turns a 3 x 3 convolution into one matrix product for each point of a transformed tile: 16 products
// where 2 x 2 pixels needed 36, or 36 where 4 x 4 needed 144. The weights grow by as much as the points outnumber 9.
#include <limits>

#include "base/brief_lock.h"
#include "base/caches.h"
#include "base/memory.h"
#include "runtime/cpu/image/convolution.h"
#include "runtime/cpu/operands.h"
#include "runtime/cpu/routines.h"

namespace burnish::cpu {
namespace {

// The cost model, in one core's cycles.
constexpr double kProductsPerCycle = 1.8;  // Of vectors.
constexpr double kCyclesPerPoint = 4;      // To transform a vector, either way.
constexpr double kSpilledCyclesPerPoint = 8;
constexpr double kMemoryBytesPerCycle = 4;
constexpr double kThirdCacheBytesPerCycle = 10;
constexpr int64_t kThirdCacheBytes = 16 << 20;
constexpr std::array<int64_t, 5> kBlockTiles = {18, 24, 36, 48, 66};
// With fewer input channels, the transforms cost more than the products save.
constexpr int64_t kLeastChannels = 16;

constexpr int64_t kFloatBytes = sizeof(float);
constexpr int64_t kLineFloats = kCacheLine / kFloatBytes;

using Panel = FilterLayout::Panel;

int64_t points_of(int64_t size) { return (size + 2) * (size + 2); }

bool applies(const Convolution& convolution) {
  const FilterLayout& filters = convolution.filters;
  const auto is_plain = [](const ops::WindowAxis& axis) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  return is_plain(convolution.window.down) && is_plain(convolution.window.across) && !filters.window().transposed() &&
         filters.groups() == 1 && filters.kind() == FilterLayout::Kind::kDense && filters.inputs() >= kLeastChannels;
}

/// One thread's memory: [points, tiles, channels] of the input, and [points, tiles, a panel's width] of sums.
struct Buffers {
  // An odd number of lines between points keeps them out of each other's cache sets.
  static int64_t staggered(int64_t floats) { return (ceil_div(floats, kLineFloats) | 1) * kLineFloats; }

  Buffers(const Convolution& convolution, const Winograd::Plan& plan)
      : channels(round_up(convolution.filters.inputs(), convolution.routines.lanes)),
        input_stride(staggered(ceil_div(plan.tiles, plan.blocks) * channels)),
        sum_stride(staggered(ceil_div(plan.tiles, plan.blocks) * convolution.routines.panel_width)),
        bytes(points_of(plan.size) * (input_stride + sum_stride) * kFloatBytes) {}

  // Weights and pixels need the rest of the cache.
  bool spill() const { return bytes > second_cache_bytes() / 4 * 3; }

  int64_t channels, input_stride, sum_stride, bytes;
};

double product_cycles(const Convolution& convolution, double rows, double weight_bytes, double bytes_per_cycle) {
  const double vectors = weight_bytes / static_cast<double>(convolution.routines.lanes * kFloatBytes);
  return std::max(rows * vectors / kProductsPerCycle, weight_bytes / bytes_per_cycle);
}

double direct_cycles(const Convolution& convolution, int threads) {
  const auto& [batch, down, across] = convolution.window;
  const auto bytes = static_cast<double>(convolution.filters.packed_count() * kFloatBytes);
  const auto rows = static_cast<double>(batch * down.output * across.output);
  return product_cycles(convolution, rows, bytes, kMemoryBytesPerCycle) / threads;
}

double planned_cycles(const Convolution& convolution, const Winograd::Plan& plan, int threads) {
  const FilterLayout& filters = convolution.filters;
  const int64_t points = points_of(plan.size);
  const int64_t all_bytes = filters.packed_count() / 9 * points * kFloatBytes;
  const int64_t panels = std::ssize(filters.panels());
  const double share = static_cast<double>(ceil_div(panels, plan.parts)) / static_cast<double>(panels);
  const double bytes = share * static_cast<double>(all_bytes);
  const double tiles = static_cast<double>(plan.tiles) / static_cast<double>(plan.blocks);
  const double vectors = (static_cast<double>(filters.inputs()) + share * static_cast<double>(filters.outputs())) /
                         static_cast<double>(convolution.routines.lanes);
  const bool spills = Buffers(convolution, plan).spill();
  const double transforms =
      tiles * vectors * static_cast<double>(points) * (spills ? kSpilledCyclesPerPoint : kCyclesPerPoint);
  // Only a thread's first task has to get the weights from memory, if they then stay in the cache.
  const double later_rate = all_bytes <= kThirdCacheBytes ? kThirdCacheBytesPerCycle : kMemoryBytesPerCycle;
  const auto rounds = static_cast<double>(ceil_div(plan.blocks * plan.parts, threads));
  return rounds * transforms + product_cycles(convolution, tiles, bytes, kMemoryBytesPerCycle) +
         (rounds - 1) * product_cycles(convolution, tiles, bytes, later_rate);
}

/// For each point along one axis, the factors of the three taps.
std::array<std::array<float, 3>, 6> weight_transform(int64_t size) {
  if (size == 2) return {{{1, 0, 0}, {0.5F, 0.5F, 0.5F}, {0.5F, -0.5F, 0.5F}, {0, 0, 1}}};
  const auto at = [](float point, float other) {
    const float divisor = 2 * point * point * (point * point - other * other);
    return std::array{1 / divisor, point / divisor, point * point / divisor};
  };
  return {{{1 / (kNearPoint * kNearPoint * kFarPoint * kFarPoint), 0, 0},
           at(kNearPoint, kFarPoint),
           at(-kNearPoint, kFarPoint),
           at(kFarPoint, kNearPoint),
           at(-kFarPoint, kNearPoint),
           {0, 0, 1}}};
}

/// From one panel's [9, length] to [points, length].
void transform_weights(const float* taps, int64_t length, int64_t size, float* points) {
  constexpr int64_t kRun = 4;  // No vector is shorter, so it divides the length.
  const auto factors = weight_transform(size);
  for (int64_t row = 0; row < size + 2; ++row) {
    for (int64_t at = 0; at < length; at += kRun) {
      std::array<std::array<float, kRun>, 3> down;
      for (int64_t tap = 0; tap < 3; ++tap) {
        const float* const from = taps + tap * length + at;
        const auto [top, middle, bottom] = factors[row];
        for (int64_t i = 0; i < kRun; ++i) {
          down[tap][i] = top * from[i] + middle * from[3 * length + i] + bottom * from[6 * length + i];
        }
      }
      for (int64_t column = 0; column < size + 2; ++column) {
        const auto [left, middle, right] = factors[column];
        float* const to = points + (row * (size + 2) + column) * length + at;
        for (int64_t i = 0; i < kRun; ++i) to[i] = left * down[0][i] + middle * down[1][i] + right * down[2][i];
      }
    }
  }
}

class Block {
 public:
  Block(const Convolution& convolution, const Winograd::Plan& plan, int64_t number, std::byte* memory)
      : convolution_(convolution),
        size_(plan.size),
        buffers_(convolution, plan),
        first_(plan.tiles * number / plan.blocks),
        count_(plan.tiles * (number + 1) / plan.blocks - first_),
        inputs_(reinterpret_cast<float*>(memory)),
        sums_(inputs_ + points_of(size_) * buffers_.input_stride) {
    for (int64_t tile = 0; tile < count_; ++tile) {
      rows_[tile] = inputs_ + tile * buffers_.channels;
      sum_offsets_[tile] = tile * convolution.routines.panel_width;
    }
  }

  void transform_input() const {
    for (int64_t index = 0; index < count_; ++index) {
      WinogradTile tile = input_tile(first_ + index);
      tile.points = inputs_ + index * buffers_.channels;
      tile.point_stride = buffers_.input_stride;
      convolution_.routines.transform_input(tile, convolution_.input);
    }
  }

  /// `afterwards` are the weights that this thread is likely to need next.
  void multiply(const Panel& panel, const float* weights, const float* afterwards) const {
    const int64_t depth = convolution_.filters.inputs();
    const int64_t points = points_of(size_);
    const int64_t input_step = buffers_.spill() ? kTileRows * kFloatBytes : 0;
    for (int64_t point = 0; point < points; ++point, weights += depth * panel.width) {
      const float* const next_input = inputs_ + (point + 1) % points * buffers_.input_stride;
      convolution_.routines.multiply(
          {.inputs = rows_.data(),
           .input_offset = point * buffers_.input_stride,
           .rows = count_,
           .taps = 1,
           .depth = depth,
           .panel = weights,
           .output_offsets = sum_offsets_.data(),
           .destination = {.output = sums_ + point * buffers_.sum_stride, .columns = panel.width},
           .upcoming = point + 1 < points ? weights + depth * panel.width : afterwards,
           .upcoming_input = {reinterpret_cast<const char*>(next_input), input_step}});
    }
  }

  void transform_output(const Panel& panel) const {
    const Destination destination = convolution_.destination_of(panel);
    for (int64_t index = 0; index < count_; ++index) {
      WinogradTile tile = output_tile(first_ + index);
      tile.points = sums_ + sum_offsets_[index];
      tile.point_stride = buffers_.sum_stride;
      convolution_.routines.transform_output(tile, destination);
    }
  }

 private:
  struct Corner {
    int64_t image, row, column;
  };

  Corner corner_of(int64_t tile) const {
    const int64_t across = ceil_div(convolution_.window.across.output, size_);
    const int64_t down = ceil_div(convolution_.window.down.output, size_);
    return {tile / across / down, tile / across % down * size_, tile % across * size_};
  }

  WinogradTile tile_at(const Corner& corner, int64_t side, int64_t height, int64_t width, int64_t channels) const {
    const auto inside = [&](int64_t count) { return std::clamp<int64_t>(count, 0, side); };
    return {.size = size_,
            .first_row = inside(-corner.row),
            .end_row = inside(height - corner.row),
            .first_column = inside(-corner.column),
            .end_column = inside(width - corner.column),
            .offset = ((corner.image * height + corner.row) * width + corner.column) * channels,
            .row_stride = width * channels,
            .pixel_stride = channels};
  }

  WinogradTile input_tile(int64_t tile) const {
    const auto& [batch, down, across] = convolution_.window;
    const auto [image, row, column] = corner_of(tile);
    return tile_at({image, row - down.pad_before, column - across.pad_before}, size_ + 2, down.input, across.input,
                   convolution_.filters.inputs());
  }

  WinogradTile output_tile(int64_t tile) const {
    const auto& [batch, down, across] = convolution_.window;
    return tile_at(corner_of(tile), size_, down.output, across.output, convolution_.filters.outputs());
  }

  const Convolution& convolution_;
  int64_t size_;
  Buffers buffers_;
  int64_t first_;
  int64_t count_;
  float* inputs_;
  float* sums_;
  std::array<const float*, kBlockTiles.back()> rows_;
  std::array<int64_t, kBlockTiles.back()> sum_offsets_;
};

}  // namespace

Winograd::Plan Winograd::plan(const Convolution& convolution, int threads, ConvolutionMethod method) {
  if (method == ConvolutionMethod::kDirect || !applies(convolution)) return {};
  const auto& [batch, down, across] = convolution.window;
  const int64_t most_parts = std::min<int64_t>(threads, std::ssize(convolution.filters.panels()));
  Plan best;
  double least = method == ConvolutionMethod::kFastest ? direct_cycles(convolution, threads)
                                                       : std::numeric_limits<double>::infinity();
  for (const int64_t size : {2, 4}) {
    if (method == (size == 2 ? ConvolutionMethod::kWinograd4 : ConvolutionMethod::kWinograd2)) continue;
    const int64_t tiles = batch * ceil_div(down.output, size) * ceil_div(across.output, size);
    for (int64_t parts = 1; parts <= most_parts; parts *= 2) {
      for (const int64_t block_tiles : kBlockTiles) {
        const int64_t blocks = std::min(tiles, round_up(ceil_div(tiles, block_tiles), ceil_div(threads, parts)));
        const Plan candidate{size, tiles, blocks, parts};
        const double cycles = planned_cycles(convolution, candidate, threads);
        if (cycles >= least) continue;
        least = cycles;
        best = candidate;
      }
    }
  }
  return best;
}

int64_t Winograd::workspace_bytes(const Convolution& convolution, const Plan& plan, int threads) {
  return Buffers(convolution, plan).bytes * threads;
}

void Winograd::convolve(const Convolution& convolution, const Plan& plan, const KernelCall& call) const {
  const float* const weights = weights_for(convolution, plan.size, call.pool);
  const std::vector<Panel>& panels = convolution.filters.panels();
  const auto weights_of = [&](int64_t panel) { return weights + panels[panel].offset / 9 * points_of(plan.size); };
  const int64_t thread_bytes = Buffers(convolution, plan).bytes;
  call.pool.parallel_for(plan.parts * plan.blocks, [&](int64_t task, int thread) {
    const int64_t part = task / plan.blocks;
    const int64_t first = std::ssize(panels) * part / plan.parts;
    const int64_t end = std::ssize(panels) * (part + 1) / plan.parts;
    const Block block(convolution, plan, task % plan.blocks, call.workspace + thread * thread_bytes);
    block.transform_input();
    for (int64_t panel = first; panel < end; ++panel) {
      block.multiply(panels[panel], weights_of(panel), weights_of(panel + 1 < end ? panel + 1 : first));
      block.transform_output(panels[panel]);
    }
  });
}

const float* Winograd::weights_for(const Convolution& convolution, int64_t size, ThreadPool& pool) const {
  std::shared_ptr<std::byte>& kept = weights_[size == 2 ? 0 : 1];
  if (const auto lock = brief_lock(); kept) return reinterpret_cast<const float*>(kept.get());
  // Made with no lock held. Of first calls that overlap, one's work is kept.
  const FilterLayout& filters = convolution.filters;
  const auto made = allocate(filters.packed_count() / 9 * points_of(size) * kFloatBytes);
  pool.parallel_for(std::ssize(filters.panels()), [&](int64_t index, int) {
    const Panel& panel = filters.panels()[index];
    transform_weights(convolution.weights + panel.offset, filters.inputs() * panel.width, size,
                      reinterpret_cast<float*>(made.get()) + panel.offset / 9 * points_of(size));
  });
  const auto lock = brief_lock();
  if (!kept) kept = made;
  return reinterpret_cast<const float*>(kept.get());
}

}  // namespace burnish::cpu
