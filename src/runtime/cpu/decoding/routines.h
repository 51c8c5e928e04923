#pragma once

// What the kernels that attend over a cache ask of simd/decoding.cpp.
#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "base/arithmetic.h"
#include "runtime/cpu/long_attention.h"

namespace burnish::cpu {

/// One head's keys or values, a position to a row. Sizes count elements.
struct CacheRows {
  void* start;
  int64_t stride;
  int64_t size;
  /// Whether the elements are fp16, and not fp32.
  bool half;

  std::byte* row(int64_t position) const { return static_cast<std::byte*>(start) + position * stride * (half ? 2 : 4); }
};

/// Rotary tables, with a row of `pairs` for each new position. With no pairs nothing is turned.
struct Turn {
  const float* cos;
  const float* sin;
  int64_t pairs;
  bool interleaved;
};

struct KeyRange {
  int64_t first;
  int64_t end;
};

/// The query heads of one sequence that share a head of keys and values.
struct HeadGroup {
  /// Those of the first head. The other heads follow within each row.
  HeadRows queries;
  HeadRows output;
  int64_t heads;
  CacheRows keys;
  CacheRows values;
  int64_t key_count;
  float scale;
  /// Added to each key's scores. Optional.
  const float* key_bias;
  /// The output of a query whose scores are all minus infinity, and of one that has a NaN among them.
  float if_hidden;
  float if_nan;

  /// The rest is as in DecoderAttention, and only for a causal group, whose key bias is zero or minus infinity.
  bool causal;
  /// Where the first query stands among the keys.
  int64_t first_place;
  int64_t window;
  float softcap;
  Turn turn;
  /// Optional: [heads, 2 * reach + 1].
  const float* distance_bias;
  int64_t reach;

  /// Without the keys at either end that none of these queries sees.
  KeyRange seen_by(int64_t first_query, int64_t queries) const {
    if (!causal) return {0, key_count};
    const int64_t place = first_place + first_query;
    int64_t first = window > 0 ? std::max<int64_t>(0, place + 1 - window) : 0;
    while (key_bias != nullptr && first < place && key_bias[first] < 0) ++first;
    return {first, place + queries};
  }

  /// Of a key that is `distance` places after its query.
  float bias_at(int64_t head, int64_t distance) const {
    return distance_bias[head * (2 * reach + 1) + reach + std::clamp(distance, -reach, reach)];
  }
};

/// A multiple of the lanes of every instruction set.
constexpr int64_t kLineFloats = 16;

/// One query's heads against some of the keys. For each head it leaves a share of the result: the values under their
/// weights, then on a line of their own the largest score and the total weight.
struct QueryShare {
  static constexpr int64_t kKeys = 64;  ///< The most whose scores exist at one time.
  static constexpr int64_t floats(int64_t value_size) { return round_up(value_size, kLineFloats) + kLineFloats; }
  static constexpr int64_t scratch_floats(int64_t heads, int64_t key_size) {
    return heads * (round_up(key_size, kLineFloats) + kKeys);
  }

  int64_t query;
  KeyRange keys;
  /// The keys that this thread is likely to want next.
  const std::byte* upcoming;
  float* result;
  float* scratch;
};

/// Consecutive queries of a causal group, with all of their heads.
struct QueryRun {
  static constexpr int64_t rows_floats(int64_t key_size, int64_t value_size, int64_t panel_width) {
    return panel_width * round_up(std::max(key_size, value_size), kLineFloats);
  }

  int64_t first;
  int64_t count;
  /// `rows_floats`, and then a LongAttentionRoom with panels for each head's queries.
  float* scratch;
};

/// New keys or values on their way into a cache.
struct NewRows {
  HeadRows source;
  int64_t count;
  Turn turn;
  /// To fp16, even where the cache holds fp32.
  bool rounded;
  CacheRows cache;
  int64_t first_place;
  float* scratch;  // One row, in whole lines.
};

struct DecodingRoutines {
  void (*append)(const NewRows&);
  void (*attend_share)(const HeadGroup&, const QueryShare&);
  /// Writes a query's output from its shares, which lie end to end.
  void (*join_shares)(const HeadGroup&, int64_t query, float* shares, int64_t count);
  void (*attend_run)(const HeadGroup&, const QueryRun&);
};

const DecodingRoutines& decoding_routines_for(Isa isa);

}  // namespace burnish::cpu
