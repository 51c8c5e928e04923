// Causal attention for many queries, which is bound by arithmetic. Each block of keys is widened once for all panels of
// all heads, and a panel stops at its last query's own key.
#if defined(BURNISH_SIMD_QUERY_RUN_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_SIMD_QUERY_RUN_INL_H
#undef BURNISH_SIMD_QUERY_RUN_INL_H
#else
#define BURNISH_SIMD_QUERY_RUN_INL_H
#endif

#include <algorithm>

#include "runtime/cpu/simd/cache-inl.h"
#include "runtime/cpu/simd/query_panel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::HWY_NAMESPACE {

template <class Element>
void copy_widened(const CacheRows& cache, KeyRange keys, float* to, int64_t stride) {
  for (int64_t key = keys.first; key < keys.end; ++key, to += stride) {
    const auto* const row = reinterpret_cast<const Element*>(cache.row(key));
    for (int64_t at = 0; at < cache.size; at += kLanes) store(load_cached(row + at, cache.size - at), to + at);
  }
}

/// Which scores a block holds: those of one head's queries from `place` with the keys from `first_key`.
struct ScorePlace {
  int64_t head;
  int64_t place;
  int64_t first_key;
};

// Everything between the products and the softmax. Raises `largest` to the results.
HWY_NOINLINE inline void finish_panel(const HeadGroup& group, const KeyBlock& block, ScorePlace where, float* largest) {
  for (int64_t index = 0; index < block.count; ++index) {
    float* const row = block.scores + index * kPanelWidth;
    const int64_t own = where.first_key + index - where.place;  // The lane of this key's own query.
    for (int64_t lane = 0; group.softcap > 0 && lane < kPanelWidth; lane += kLanes) {
      store(capped(load(row + lane), group.softcap * kLog2E), row + lane);
    }
    for (int64_t lane = 0; group.distance_bias != nullptr && lane < kPanelWidth; ++lane) {
      row[lane] += kLog2E * group.bias_at(where.head, own - lane);
    }
    if (group.key_bias != nullptr && group.key_bias[where.first_key + index] < 0) {
      std::fill_n(row, kPanelWidth, kHiddenScore);
      if (own >= 0) row[own] = kHiddenOwnScore;
    }
    const auto lane_at = [](int64_t lane) { return static_cast<float>(std::clamp<int64_t>(lane, 0, kPanelWidth)); };
    const Vector first_seeing = splat(lane_at(own));
    const Vector end_seeing = splat(lane_at(group.window > 0 ? own + group.window : kPanelWidth));
    BURNISH_UNROLL for (int lane = 0; lane < kPanelWidth; lane += kLanes) {
      const Vector lanes = hn::Iota(kFloats, lane);
      const auto sees = hn::And(hn::Ge(lanes, first_seeing), hn::Lt(lanes, end_seeing));
      const Vector score = hn::IfThenElse(sees, load(row + lane), splat(kHiddenScore));
      store(score, row + lane);
      store(hn::Max(load(largest + lane), score), largest + lane);
    }
  }
}

// `plain` says that nothing but the order of positions and the window can change these scores.
inline void attend_panel(const HeadGroup& group, const KeyBlock& block, const QueryPanel& panel, ScorePlace where,
                         bool plain) {
  HWY_ALIGN float largest[kPanelWidth];
  std::copy_n(panel.largest, kPanelWidth, largest);
  score_block(block, panel, largest);
  const bool all_earlier = where.first_key + block.count <= where.place + 1;
  const bool all_in_window = group.window <= 0 || where.place + kPanelWidth - where.first_key <= group.window;
  if (!plain || !all_earlier || !all_in_window) {
    std::copy_n(panel.largest, kPanelWidth, largest);
    finish_panel(group, block, where, largest);
  }
  mix_block(block, panel, largest, group.values.size);
}

inline void write_panel(const QueryPanel& panel, int64_t count, const HeadRows& output, float* rows) {
  const int64_t stride = round_up(output.size, kLineFloats);
  transpose_scaled(panel.mixed, kPanelWidth, output.size, count, 1, rows, stride);
  for (int64_t query = 0; query < count; ++query) {
    const Vector factor = splat(1 / panel.total[query]);
    for (int64_t at = 0; at < output.size; at += kLanes) {
      store(hn::Mul(factor, load(rows + query * stride + at)), output.start + query * output.stride + at,
            output.size - at);
    }
  }
}

inline void attend_run(const HeadGroup& group, const QueryRun& run) {
  const int64_t key_size = group.keys.size;
  const int64_t value_size = group.values.size;
  float* const rows = run.scratch;
  const PanelRoom room(rows + QueryRun::rows_floats(key_size, value_size, kPanelWidth), key_size, value_size);
  const auto for_each_panel = [&](const auto& work) {
    for (int64_t query = run.first, index = 0; query < run.first + run.count; query += kPanelWidth) {
      const int64_t count = std::min(kPanelWidth, run.first + run.count - query);
      for (int64_t head = 0; head < group.heads; ++head) work(index++, head, query, count);
    }
  };
  for_each_panel([&](int64_t index, int64_t head, int64_t query, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      turn_row(group.queries.start + (query + i) * group.queries.stride + head * key_size, key_size, group.turn,
               query + i, rows + i * key_size);
    }
    room.start_panel(index, rows, key_size, count, group.scale);
  });

  const auto widen = group.keys.half ? copy_widened<uint16_t> : copy_widened<float>;
  const KeyRange seen = group.seen_by(run.first, run.count);
  KeyBlock block = room.block();
  // Blocks start at the same keys however the queries are shared among threads, so that sums are rounded alike.
  for (int64_t first = seen.first / room.most_keys() * room.most_keys(); first < seen.end; first += room.most_keys()) {
    const int64_t end = std::min(first + room.most_keys(), seen.end);
    widen(group.keys, {first, end}, block.keys, block.key_stride);
    widen(group.values, {first, end}, block.values, block.value_stride);
    const bool plain = !(group.softcap > 0) && group.distance_bias == nullptr &&
                       (group.key_bias == nullptr || std::all_of(group.key_bias + first, group.key_bias + end,
                                                                 [](float bias) { return bias == 0; }));
    for_each_panel([&](int64_t index, int64_t head, int64_t query, int64_t count) {
      const int64_t place = group.first_place + query;
      block.count = std::min(end, place + count) - first;
      if (block.count <= 0 || (group.window > 0 && place - (end - 1) >= group.window)) return;
      attend_panel(group, block, room.panel(index), {head, place, first}, plain);
    });
  }

  for_each_panel([&](int64_t index, int64_t head, int64_t query, int64_t count) {
    const HeadRows& output = group.output;
    write_panel(room.panel(index), count,
                {output.start + query * output.stride + head * value_size, output.stride, value_size}, rows);
  });
}

}  // namespace burnish::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
