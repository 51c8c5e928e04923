#include "runtime/cpu/long_attention.h"

#include <algorithm>

#include "runtime/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/simd/long_attention.cpp"
#include <hwy/foreach_target.h>

#include "runtime/cpu/simd/query_panel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::HWY_NAMESPACE {
namespace {

void attend_to(const KeyBlock& block, const QueryPanel& panel, int64_t value_size) {
  HWY_ALIGN float largest[kPanelWidth];
  std::copy_n(panel.largest, kPanelWidth, largest);
  score_block(block, panel, largest);
  mix_block(block, panel, largest, value_size);
}

void copy_rows(const HeadRows from, int64_t first, int64_t count, float* to, int64_t stride) {
  for (const float* row = from.start + first * from.stride; count > 0; --count, row += from.stride, to += stride) {
    for (int64_t at = 0; at < from.size; at += kLanes) store(load(row + at, from.size - at), to + at);
  }
}

void write_output(const LongAttention& head, const QueryPanel& panel, int64_t first) {
  for (int64_t lane = 0; lane < std::min(kPanelWidth, head.queries - first); ++lane) {
    float* const row = head.output.start + (first + lane) * head.output.stride;
    const float total = panel.total[lane];
    const float factor = 1 / total;
    for (int64_t at = 0; at < head.output.size; ++at) row[at] = factor * panel.mixed[at * kPanelWidth + lane];
    // The largest score has a weight of 1, unless it is not a finite number.
    if (!(total >= 0.5F)) std::fill_n(row, head.output.size, total < 0.5F ? head.if_hidden : head.if_nan);
  }
}

void attend_long(const LongAttention& head) {
  const PanelRoom room(head.scratch, head.key.size, head.value.size);
  const auto panel_at = [&](int64_t query) { return room.panel(query / kPanelWidth); };
  for (int64_t query = 0; query < head.queries; query += kPanelWidth) {
    room.start_panel(query / kPanelWidth, head.query.start + query * head.query.stride, head.query.stride,
                     head.queries - query, head.scale);
  }

  KeyBlock block = room.block();
  const int64_t panels = (head.queries + kPanelWidth - 1) / kPanelWidth;
  const int64_t fetched_by_each = (room.most_keys() + panels - 1) / panels;
  for (int64_t key = 0; key < head.keys; key += room.most_keys()) {
    block.count = std::min(room.most_keys(), head.keys - key);
    copy_rows(head.key, key, block.count, block.keys, block.key_stride);
    copy_rows(head.value, key, block.count, block.values, block.value_stride);
    // A head's rows are too far apart for the hardware to prefetch, so each panel asks for some of the next block.
    int64_t next = key + block.count;
    for (int64_t query = 0; query < head.queries; query += kPanelWidth) {
      const int64_t count = std::min(fetched_by_each, head.keys - next);
      for (const HeadRows& rows : {head.key, head.value}) {
        fetch_rows(rows.start + next * rows.stride, rows.stride, count, rows.size);
      }
      next += count;
      attend_to(block, panel_at(query), head.value.size);
    }
  }
  for (int64_t query = 0; query < head.queries; query += kPanelWidth) write_output(head, panel_at(query), query);
}

}  // namespace
}  // namespace burnish::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish::cpu {

LongAttentionRoutine long_attention_for(Isa isa) { return BURNISH_FOR_ISA(isa, attend_long); }

}  // namespace burnish::cpu
#endif
