#pragma once

// How a GEMM is cut into tasks, whatever its precision.
#include <algorithm>
#include <numeric>

#include "runtime/cpu/gemm.h"
#include "runtime/cpu/operands.h"

namespace burnish::cpu {

// A block of the input, a chunk of one panel and the next chunk take under 700 KB, so they stay in a second cache of 1
// MB. At 96 rows a core at full speed asks memory for only 4 GB/s of weights.
constexpr int64_t kGemmBlockRows = 96;
constexpr int64_t kGemmChunkDepth = 768;
// An input deeper than one chunk is read again for each group of panels.
constexpr int64_t kGemmGroupPanels = 4;

/// The panels of all of a GEMM's matrices, in one list.
class Panels {
 public:
  struct Panel {
    size_t matrix;
    int64_t column;
    NarrowPanel weights;
  };

  explicit Panels(GemmSettings settings)
      : settings_(std::move(settings)),
        bits_(settings_.reads.is_integers() ? settings_.reads.weight_bits : bit_width(settings_.weight_type)),
        width_(first_shape()[2]) {
    depth_ = first_shape()[1] * bit_width(settings_.matrices.front().weights.dtype) / bits_;
    for (size_t index = 0; index < settings_.matrices.size(); ++index) {
      const auto& [weights, scales, zero_points] = settings_.matrices[index];
      const int64_t blocks = scales.present() ? scales.shape[1] : 1;
      for (int64_t column = 0; column < weights.shape[0] * width_; column += width_) {
        panels_.push_back({index,
                           column,
                           {weights.bytes() + column * depth_ * bits_ / 8, advanced(floats(scales), column * blocks),
                            advanced(floats(zero_points), column * blocks), depth_ / blocks}});
      }
    }
    // Each panel of the gate is followed by the one that it multiplies.
    if (settings_.gated) std::ranges::stable_sort(panels_, {}, &Panel::column);
  }

  const GemmSettings& settings() const { return settings_; }
  int64_t count() const { return std::ssize(panels_); }
  int64_t width() const { return width_; }
  int64_t depth() const { return depth_; }
  int64_t bits() const { return bits_; }
  const Panel& operator[](int64_t index) const { return panels_[index]; }
  const std::byte* words_at(int64_t index, int64_t k) const {
    return panels_[index].weights.words + k * width_ * bits_ / 8;
  }

  bool reads_encoded() const { return settings_.reads.kind != RowLayout::Kind::kNone; }
  bool is_decoded() const { return !reads_encoded() && settings_.weight_type != DType::kFloat32; }
  /// How many make whole blocks of an encoded output.
  int64_t encoded_group() const { return std::lcm(settings_.writes->layout().block, width_) / width_; }

 private:
  const Extents& first_shape() const { return settings_.matrices.front().weights.shape; }

  GemmSettings settings_;
  int64_t bits_;
  int64_t width_;
  int64_t depth_;
  std::vector<Panel> panels_;
};

/// No larger than these defaults, which the threads' scratch is sized for.
struct TilingLimits {
  int64_t rows = kGemmBlockRows;
  int64_t depth = kGemmChunkDepth;
};

/// A product cut into tasks, each a block of rows times a group of panels, a chunk of the depth at a time.
struct Tiling {
  Tiling(const Panels& panels, int64_t rows, int threads, const TilingLimits& limits = {}) {
    constexpr int64_t kLeastTasksPerThread = 8;
    const int64_t blocks = ceil_div(rows, std::min(most_rows(panels), limits.rows));
    streamed = rows <= kStreamedRows && !panels.reads_encoded() && !panels.is_decoded();
    block_rows = round_up(ceil_div(rows, blocks), kTileRows);
    const int64_t chunks = streamed ? 1 : ceil_div(panels.depth(), deepest_chunk(panels, blocks, limits));
    chunk_depth = ceil_div(panels.depth(), chunks);
    if (panels.is_decoded()) chunk_depth = round_up(chunk_depth, kChunk);
    const int64_t most = blocks > 1 && chunk_depth < panels.depth() ? kGemmGroupPanels : 1;
    group_panels = panels.settings().writes
                       ? panels.encoded_group()
                       : std::clamp<int64_t>(blocks * panels.count() / (kLeastTasksPerThread * threads), 1, most);
    if (panels.settings().gated) group_panels = panels.settings().writes ? 2 * group_panels : round_up(group_panels, 2);
    groups = ceil_div(panels.count(), group_panels);
    tasks = ceil_div(rows, block_rows) * groups;
  }

  int64_t first_row(int64_t task) const { return task / groups * block_rows; }
  int64_t first_panel(int64_t task) const { return task % groups * group_panels; }

  /// Whether it is for `multiply_streamed_panel`, which cuts the depth itself.
  bool streamed;
  int64_t block_rows;
  int64_t chunk_depth;
  int64_t group_panels;
  int64_t groups;
  int64_t tasks;

 private:
  // Encoded rows are multiplied whole, so deep ones come fewer to a block.
  static int64_t most_rows(const Panels& panels) {
    constexpr int64_t kBlockBytes = 256 << 10;
    if (!panels.reads_encoded()) return kGemmBlockRows;
    const int64_t fitting = kBlockBytes / panels.settings().reads.row_bytes() / kTileRows * kTileRows;
    return std::clamp(fitting, 4 * kTileRows, kGemmBlockRows);
  }

  static int64_t deepest_chunk(const Panels& panels, int64_t blocks, const TilingLimits& limits) {
    // With one block the weights set the pace, and they arrive best when asked for less far ahead.
    constexpr int64_t kStreamingChunkDepth = 384;
    // Widened weights that few rows read should not leave the first cache.
    constexpr int64_t kDecodedFloats = 4096;
    if (panels.reads_encoded()) return panels.depth();
    if (blocks > 1) return limits.depth;
    return std::min(limits.depth, panels.is_decoded() ? kDecodedFloats / panels.width() : kStreamingChunkDepth);
  }
};

}  // namespace burnish::cpu
