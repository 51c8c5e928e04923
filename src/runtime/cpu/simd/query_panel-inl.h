// A panel of queries against a block of keys. Scores and mixed values both have the queries along the lanes, so a head
// of any size fills its vectors, and the running softmax rescales them in registers.
#if defined(BURNISH_SIMD_QUERY_PANEL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_SIMD_QUERY_PANEL_INL_H
#undef BURNISH_SIMD_QUERY_PANEL_INL_H
#else
#define BURNISH_SIMD_QUERY_PANEL_INL_H
#endif

#include <algorithm>
#include <limits>

#include "runtime/cpu/long_attention.h"
#include "runtime/cpu/simd/attention-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::HWY_NAMESPACE {

/// A copy of some keys and their values, and their scores for one panel of queries.
struct KeyBlock {
  float* keys;
  float* values;
  float* scores;  // [count, kPanelWidth], as powers of two.
  int64_t key_size, key_stride, value_stride;
  int64_t count;
};

/// Each is [rows, kPanelWidth].
struct QueryPanel {
  float* queries;
  float* mixed;
  float* largest;
  float* total;
};

// Scores keys [first, end), and raises `largest` to them.
template <int kRows>
HWY_NOINLINE void score(const KeyBlock block, const float* queries, int64_t first, int64_t end, float* largest) {
  for (int64_t key = first; key < end; key += kRows) {
    Tile<kRows, kTileVectors> tile;
    tile.clear();
    const float* left = block.keys + key * block.key_stride;
    const float* const last = queries + block.key_size * kPanelWidth;
    _Pragma("GCC unroll 2") for (const float* right = queries; right != last; right += kPanelWidth) {
      tile.multiply_add(left++, block.key_stride, right);
    }
    tile.write(block.scores + key * kPanelWidth, kPanelWidth);
    BURNISH_UNROLL for (int v = 0; v < kTileVectors; ++v) {
      Vector most = load(largest + v * kLanes);
      BURNISH_UNROLL for (int row = 0; row < kRows; ++row) most = hn::Max(most, tile.sums[row][v]);
      store(most, largest + v * kLanes);
    }
  }
}

// Turns scores into weights relative to `largest`, and notes how much earlier weights must shrink.
HWY_NOINLINE inline void exponentiate(const KeyBlock block, const QueryPanel panel, const float* largest,
                                      float* shrink) {
  Vector most[kTileVectors];
  Vector total[kTileVectors];
  BURNISH_UNROLL for (int v = 0; v < kTileVectors; ++v) {
    most[v] = load(largest + v * kLanes);
    total[v] = splat(0);
  }
  for (float* row = block.scores; row != block.scores + block.count * kPanelWidth; row += kPanelWidth) {
    BURNISH_UNROLL for (int v = 0; v < kTileVectors; ++v) {
      const Vector weight = exp2_negative(hn::Sub(load(row + v * kLanes), most[v]));
      total[v] = hn::Add(total[v], weight);
      store(weight, row + v * kLanes);
    }
  }
  BURNISH_UNROLL for (int v = 0; v < kTileVectors; ++v) {
    const Vector factor = exp2_negative(hn::Sub(load(panel.largest + v * kLanes), most[v]));
    store(hn::MulAdd(factor, load(panel.total + v * kLanes), total[v]), panel.total + v * kLanes);
    store(most[v], panel.largest + v * kLanes);
    store(factor, shrink + v * kLanes);
  }
}

// For elements [first, end) of the values: mixed = mixed * shrink + the block's values under their weights.
template <int kRows>
HWY_NOINLINE void mix(const KeyBlock block, const float* shrink, int64_t first, int64_t end, float* mixed) {
  for (int64_t element = first; element < end; element += kRows) {
    Tile<kRows, kTileVectors> tile;
    tile.clear();
    const float* left = block.values + element;
    const float* const last = block.scores + block.count * kPanelWidth;
    _Pragma("GCC unroll 2") for (const float* right = block.scores; right != last; right += kPanelWidth) {
      tile.multiply_add(left, 1, right);
      left += block.value_stride;
    }
    BURNISH_UNROLL for (int row = 0; row < kRows; ++row) {
      BURNISH_UNROLL for (int v = 0; v < kTileVectors; ++v) {
        float* const sums = mixed + (element + row) * kPanelWidth + v * kLanes;
        store(hn::MulAdd(load(sums), load(shrink + v * kLanes), tile.sums[row][v]), sums);
      }
    }
  }
}

/// Scores all of the block's keys, and raises `largest` to them.
inline void score_block(const KeyBlock& block, const QueryPanel& panel, float* largest) {
  for_each_height(block.count, [&]<int kRows>(int64_t first, int64_t end) {
    score<kRows>(block, panel.queries, first, end, largest);
  });
}

/// Adds the block's values to the panel's. `largest` is the largest score of each query so far, this block's included.
inline void mix_block(const KeyBlock& block, const QueryPanel& panel, const float* largest, int64_t value_size) {
  HWY_ALIGN float shrink[kPanelWidth];
  exponentiate(block, panel, largest, shrink);
  for_each_height(value_size,
                  [&]<int kRows>(int64_t first, int64_t end) { mix<kRows>(block, shrink, first, end, panel.mixed); });
}

/// The parts of a LongAttentionRoom.
class PanelRoom {
 public:
  PanelRoom(float* start, int64_t key_size, int64_t value_size)
      : sizes_(key_size, value_size, kPanelWidth), start_(start), key_size_(key_size), value_size_(value_size) {}

  int64_t most_keys() const { return sizes_.key_block; }

  KeyBlock block() const {
    float* const values = start_ + sizes_.key_block * sizes_.key_stride;
    return {start_,
            values,
            values + sizes_.key_block * sizes_.value_stride,
            key_size_,
            sizes_.key_stride,
            sizes_.value_stride};
  }

  QueryPanel panel(int64_t index) const {
    float* const queries = start_ + sizes_.floats(index);
    float* const largest = queries + (key_size_ + value_size_) * kPanelWidth;
    return {queries, queries + key_size_ * kPanelWidth, largest, largest + kPanelWidth};
  }

  /// Readies a panel for its first block. Lanes past `count` repeat the last query.
  void start_panel(int64_t index, const float* queries, int64_t stride, int64_t count, float scale) const {
    const QueryPanel started = panel(index);
    transpose_scaled(queries, stride, count, key_size_, scale * kLog2E, started.queries, kPanelWidth);
    std::fill(started.mixed, started.total + kPanelWidth, 0.0F);
    std::fill_n(started.largest, kPanelWidth, std::numeric_limits<float>::lowest());
  }

 private:
  LongAttentionRoom sizes_;
  float* start_;
  int64_t key_size_;
  int64_t value_size_;
};

}  // namespace burnish::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
