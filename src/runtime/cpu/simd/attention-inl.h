// Attention for a block of queries, a block of keys at a time, with a running softmax.
//
// Scores are held with the queries along the lanes. Then the softmax needs no sum across lanes, a key's mask is one
// broadcast, and keys are read where they lie: only the queries are transposed.
#if defined(BURNISH_SIMD_ATTENTION_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_SIMD_ATTENTION_INL_H
#undef BURNISH_SIMD_ATTENTION_INL_H
#else
#define BURNISH_SIMD_ATTENTION_INL_H
#endif

#include <algorithm>
#include <limits>

#include "runtime/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::HWY_NAMESPACE {

/// output [rows, vectors] (+)= left [rows, depth] times right [depth, vectors].
struct SmallProduct {
  const float* left;
  int64_t left_row_stride;
  int64_t left_depth_stride;
  const float* right;
  int64_t right_stride;
  float* output;
  int64_t output_stride;
  int64_t rows;
  int64_t depth;
  bool resume;
};

template <int kRows, int kVectors>
HWY_NOINLINE void multiply_small_tiles(const SmallProduct& product, int64_t first_row, int64_t end_row) {
  const auto [all_left, left_row_stride, left_depth_stride, all_right, right_stride, output, output_stride, rows, depth,
              resume] = product;
  for (int64_t row = first_row; row < end_row; row += kRows) {
    Tile<kRows, kVectors> tile;
    resume ? tile.read(output + row * output_stride, output_stride) : tile.clear();
    const float* left = all_left + row * left_row_stride;
    const float* const end = all_right + depth * right_stride;
    for (const float* right = all_right; right != end; right += right_stride, left += left_depth_stride) {
      tile.multiply_add(left, left_row_stride, right);
    }
    tile.write(output + row * output_stride, output_stride);
  }
}

template <int kVectors>
void multiply_small(const SmallProduct& product) {
  const int64_t whole = product.rows / kTileRows * kTileRows;
  multiply_small_tiles<kTileRows, kVectors>(product, 0, whole);
  if (whole == product.rows) return;
  with_constant<kTileRows - 1>(
      product.rows - whole, [&]<int kRows>() { multiply_small_tiles<kRows, kVectors>(product, whole, product.rows); });
}

/// target [columns, width] = scale * source [rows, columns] transposed. Lanes past `rows` repeat the last row.
inline void transpose_scaled(const float* source, int64_t stride, int64_t rows, int64_t columns, float scale,
                             float* target, int64_t width) {
  const hn::FixedTag<float, 4> quad;
  const auto factor = hn::Set(quad, scale);
  for (int64_t lane = 0; lane < width; lane += 4) {
    const float* from[4];
    for (int64_t i = 0; i < 4; ++i) from[i] = source + std::min(lane + i, rows - 1) * stride;
    int64_t column = 0;
    for (; column + 4 <= columns; column += 4) {
      const auto a = hn::LoadU(quad, from[0] + column);
      const auto b = hn::LoadU(quad, from[1] + column);
      const auto c = hn::LoadU(quad, from[2] + column);
      const auto d = hn::LoadU(quad, from[3] + column);
      const auto ac_low = hn::InterleaveLower(quad, a, c);
      const auto bd_low = hn::InterleaveLower(quad, b, d);
      const auto ac_high = hn::InterleaveUpper(quad, a, c);
      const auto bd_high = hn::InterleaveUpper(quad, b, d);
      float* const to = target + column * width + lane;
      hn::StoreU(hn::Mul(factor, hn::InterleaveLower(quad, ac_low, bd_low)), quad, to);
      hn::StoreU(hn::Mul(factor, hn::InterleaveUpper(quad, ac_low, bd_low)), quad, to + width);
      hn::StoreU(hn::Mul(factor, hn::InterleaveLower(quad, ac_high, bd_high)), quad, to + 2 * width);
      hn::StoreU(hn::Mul(factor, hn::InterleaveUpper(quad, ac_high, bd_high)), quad, to + 3 * width);
    }
    for (; column < columns; ++column) {
      for (int64_t i = 0; i < 4; ++i) target[column * width + lane + i] = scale * from[i][column];
    }
  }
}

/// `kVectors` of lanes hold the queries.
template <int kVectors>
class QueryBlock {
 public:
  explicit QueryBlock(const HeadAttention& head)
      : head_(head),
        padded_size_(in_whole_vectors(head.value.size)),
        queries_(head.scratch),
        mixed_(queries_ + in_whole_vectors(head.query.size) * kWidth),
        scores_(mixed_ + padded_size_ * kWidth),
        values_(scores_ + kKeyBlock * kWidth) {
    std::fill_n(largest_, kWidth, std::numeric_limits<float>::lowest());
  }

  void attend() {
    const HeadRows& key = head_.key;
    fetch(head_.query, 0, head_.queries);
    if (!head_.keys_in_cache) fetch(key, 0, std::min(kKeyBlock, head_.keys));
    transpose_scaled(head_.query.start, head_.query.stride, head_.queries, key.size, head_.scale, queries_, kWidth);
    for (int64_t first = 0; first < head_.keys; first += kKeyBlock) {
      const int64_t keys = std::min(kKeyBlock, head_.keys - first);
      multiply_small<kVectors>(
          {key.start + first * key.stride, key.stride, 1, queries_, kWidth, scores_, kWidth, keys, key.size, false});
      if (head_.gate.start != nullptr) apply_gate(first, keys);
      if (head_.distance_bias != nullptr) add_distance_bias(first, keys);
      if (head_.bias.start != nullptr) add_bias(first, keys);
      const int64_t next = first + keys;
      if (head_.key_bias != nullptr || next > head_.keys_seen) add_key_bias(first, keys);
      if (!head_.keys_in_cache) fetch(head_.value, first, keys);
      exponentiate(keys);
      if (!head_.keys_in_cache) fetch(key, next, std::min(kKeyBlock, head_.keys - next));
      if (next == head_.keys) fetch(head_.output, 0, head_.queries);
      if (first > 0) scale_rows(shrink_, mixed_, padded_size_);
      mix_values(first, keys);
    }
    write_output();
  }

 private:
  static constexpr int64_t kWidth = kVectors * kLanes;

  static int64_t in_whole_vectors(int64_t size) { return (size + kLanes - 1) / kLanes * kLanes; }

  // A head's rows are too far apart for the hardware to prefetch, so each is asked for a stage before its use.
  static void fetch(const HeadRows& matrix, int64_t first, int64_t rows) {
    fetch_rows(matrix.start + first * matrix.stride, matrix.stride, rows, matrix.size);
  }

  void apply_gate(int64_t first, int64_t keys) {
    const auto [start, query_stride, key_stride] = head_.gate;
    for (int64_t query = 0; query < head_.queries; ++query) {
      for (int64_t key = 0; key < keys; ++key) {
        if (!start[query * query_stride + (first + key) * key_stride]) scores_[key * kWidth + query] = 0;
      }
    }
  }

  // Laid out like the scores first, in the room that the values will take later.
  void add_bias(int64_t first, int64_t keys) {
    const auto [start, query_stride, key_stride] = head_.bias;
    const int64_t columns = key_stride == 0 ? 1 : keys;
    transpose_scaled(start + first * key_stride, query_stride, head_.queries, columns, 1, values_, kWidth);
    for (int64_t key = 0; key < keys; ++key) {
      float* const row = scores_ + key * kWidth;
      const float* const bias = values_ + key * key_stride * kWidth;
      for (int64_t at = 0; at < kWidth; at += kLanes) store(hn::Add(load(row + at), load(bias + at)), row + at);
    }
  }

  void add_distance_bias(int64_t first, int64_t keys) {
    const int64_t* const positions = head_.query_positions;
    const bool consecutive = positions[head_.queries - 1] - positions[0] == head_.queries - 1;
    for (int64_t key = 0; key < keys; ++key) {
      const int64_t position =
          head_.key_positions != nullptr ? head_.key_positions[first + key] : head_.first_key_position + first + key;
      const auto bias_at = [&](int64_t query) {
        return head_.distance_bias + std::clamp(positions[query] - position, -head_.reach - kWidth, head_.reach);
      };
      float* const row = scores_ + key * kWidth;
      if (consecutive) {
        const float* const bias = bias_at(0);
        for (int64_t lane = 0; lane < kWidth; lane += kLanes)
          store(hn::Add(load(row + lane), load(bias + lane)), row + lane);
      } else {
        for (int64_t query = 0; query < head_.queries; ++query) row[query] += *bias_at(query);
      }
    }
  }

  void add_key_bias(int64_t first, int64_t keys) {
    for (int64_t key = 0; key < keys; ++key) {
      const float bias = head_.key_bias != nullptr ? head_.key_bias[first + key] : 0;
      const int64_t too_early = first + key + 1 - head_.keys_seen;  // How many queries come before this key.
      if (bias == 0 && too_early <= 0) continue;
      float* const row = scores_ + key * kWidth;
      for (int64_t lane = 0; lane < kWidth; lane += kLanes) {
        const auto future = hn::FirstN(kFloats, std::clamp<int64_t>(too_early - lane, 0, kLanes));
        store(hn::Add(load(row + lane), hn::IfThenElse(future, splat(head_.future_bias), splat(bias))), row + lane);
      }
    }
  }

  // Turns scores into weights relative to the largest score so far, and notes how much earlier weights must shrink.
  void exponentiate(int64_t keys) {
    Vector largest[kVectors];
    Vector total[kVectors];
    float* const begin = scores_;
    float* const end = begin + keys * kWidth;
    BURNISH_UNROLL for (int v = 0; v < kVectors; ++v) largest[v] = load(largest_ + v * kLanes);
    for (const float* row = begin; row != end; row += kWidth) {
      BURNISH_UNROLL for (int v = 0; v < kVectors; ++v) largest[v] = hn::Max(largest[v], load(row + v * kLanes));
    }
    BURNISH_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Vector shrink = exp_negative(hn::Sub(load(largest_ + v * kLanes), largest[v]));
      total[v] = hn::Mul(shrink, load(total_ + v * kLanes));
      store(shrink, shrink_ + v * kLanes);
      store(largest[v], largest_ + v * kLanes);
    }
    for (float* row = begin; row != end; row += kWidth) {
      BURNISH_UNROLL for (int v = 0; v < kVectors; ++v) {
        const Vector weight = exp_negative(hn::Sub(load(row + v * kLanes), largest[v]));
        total[v] = hn::Add(total[v], weight);
        store(weight, row + v * kLanes);
      }
    }
    BURNISH_UNROLL for (int v = 0; v < kVectors; ++v) store(total[v], total_ + v * kLanes);
  }

  void mix_values(int64_t first, int64_t keys) {
    // Copied, because rows a whole model's width apart fall into a few sets of the first cache.
    const int64_t size = head_.value.size;
    for (int64_t key = 0; key < keys; ++key) {
      const float* const from = head_.value.start + (first + key) * head_.value.stride;
      float* const to = values_ + key * padded_size_;
      for (int64_t at = 0; at < size; at += kLanes) store(load(from + at, size - at), to + at);
    }
    for (int64_t at = 0; at < padded_size_; at += kPanelWidth) {
      with_constant<kTileVectors>((padded_size_ - at) / kLanes, [&]<int kValueVectors>() {
        multiply_small<kValueVectors>({scores_, 1, kWidth, values_ + at, padded_size_, mixed_ + at, padded_size_,
                                       head_.queries, keys, first > 0});
      });
    }
  }

  void write_output() {
    const HeadRows& output = head_.output;
    for (int64_t lane = 0; lane < kWidth; lane += kLanes) store(hn::Div(splat(1), load(total_ + lane)), shrink_ + lane);
    scale_rows(shrink_, output.start, output.stride);
    for (int64_t query = 0; query < head_.queries; ++query) {
      // The largest score has a weight of 1, unless it is not a finite number.
      if (total_[query] >= 0.5F) continue;
      std::fill_n(output.start + query * output.stride, output.size,
                  total_[query] < 0.5F ? head_.if_hidden : head_.if_nan);
    }
  }

  // target = each query's mixed values times its factor.
  void scale_rows(const float* factors, float* target, int64_t stride) const {
    const int64_t size = head_.value.size;
    for (int64_t query = 0; query < head_.queries; ++query) {
      const Vector factor = splat(factors[query]);
      const float* const from = mixed_ + query * padded_size_;
      float* const to = target + query * stride;
      for (int64_t at = 0; at < size; at += kLanes) store(hn::Mul(factor, load(from + at)), to + at, size - at);
    }
  }

  const HeadAttention& head_;
  int64_t padded_size_;
  float* queries_;  // [key size, kWidth]
  float* mixed_;    // [kWidth, padded_size]
  float* scores_;   // [kKeyBlock, kWidth]
  float* values_;   // [kKeyBlock, padded_size]
  HWY_ALIGN float largest_[kWidth];
  HWY_ALIGN float total_[kWidth] = {};
  HWY_ALIGN float shrink_[kWidth];
};

inline void attend(const HeadAttention& head) {
  with_constant<kTileVectors>((head.queries + kLanes - 1) / kLanes,
                              [&]<int kVectors>() { QueryBlock<kVectors>(head).attend(); });
}

}  // namespace burnish::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
