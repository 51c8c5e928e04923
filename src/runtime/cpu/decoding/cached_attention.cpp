#include "runtime/cpu/decoding/cached_attention.h"

#include <algorithm>
#include <limits>
#include <string_view>

#include "base/error.h"
#include "runtime/cpu/decoding/few_queries.h"
#include "runtime/cpu/operands.h"
#include "runtime/cpu/parallel_work.h"

namespace burnish::cpu {
namespace {

using enum ops::decoder_attention::Input;

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

/// The sizes of one call.
struct Lengths {
  explicit Lengths(std::span<const TensorView> inputs)
      : sequences(inputs[kKey].shape[0]),
        past(inputs[kPastKey].present() ? inputs[kPastKey].shape[2] : 0),
        fresh(inputs[kKey].shape[1]),
        queries(inputs[kQuery].shape[1]),
        in_place(inputs[kCacheRoom].present()),
        room(in_place ? *integers(inputs[kCacheRoom]) : total()) {}

  int64_t total() const { return past + fresh; }

  int64_t sequences;
  int64_t past;
  int64_t fresh;
  int64_t queries;
  bool in_place;
  /// The positions between one head's rows of a cache and the next's.
  int64_t room;
};

void check_sizes(std::span<const TensorView> inputs, const Lengths& lengths, const ops::HeadSizes& sizes) {
  const auto expect = [&](ops::decoder_attention::Input input, int axis, int64_t wanted, std::string_view what) {
    if (!inputs[input].present() || inputs[input].shape[axis] == wanted) return;
    fail("the inputs disagree on {}: {} and {}", what, wanted, inputs[input].shape[axis]);
  };
  for (const auto input : {kQuery, kValue, kPastKey, kPastValue, kKeyMask}) {
    expect(input, 0, lengths.sequences, "the batch size");
  }
  for (const auto input : {kValue, kCos, kSin}) expect(input, 1, lengths.fresh, "the number of new positions");
  for (const auto table : {kCos, kSin}) {
    if (inputs[table].shape[0] != 1) expect(table, 0, lengths.sequences, "the batch size");
  }
  if (!lengths.in_place || lengths.queries > lengths.fresh) {
    expect(kQuery, 1, lengths.fresh, "the number of new positions");
  }
  for (const auto past : {kPastKey, kPastValue}) {
    expect(past, 1, sizes.kv_heads, "the shape of the cache");
    expect(past, 2, lengths.past, "the length of the caches");
    expect(past, 3, past == kPastKey ? sizes.key_size : sizes.value_size, "the shape of the cache");
  }
  expect(kKeyMask, 1, lengths.total(), "the length of the mask, which covers the past and the new positions");
  if (lengths.total() > lengths.room) fail("{} positions do not fit a cache of {}", lengths.total(), lengths.room);
}

class CachedAttention : public Kernel {
 public:
  CachedAttention(Isa isa, const CachedAttentionSettings& settings)
      : routines_(decoding_routines_for(isa)),
        settings_(settings),
        few_(isa, settings.sizes),
        panel_width_(routines_for(isa).panel_width),
        group_heads_(settings.sizes.heads / settings.sizes.kv_heads) {
    // A window that nothing can reach is none, and places may then be added to any other.
    if (settings_.window > std::numeric_limits<int32_t>::max()) settings_.window = 0;
  }

  int64_t scratch_bytes() const override {
    const auto& [heads, kv_heads, key_size, value_size] = settings_.sizes;
    const LongAttentionRoom room(key_size, value_size, panel_width_);
    const int64_t floats =
        QueryRun::rows_floats(key_size, value_size, panel_width_) + room.floats(group_heads_ * most_panels());
    return std::max(few_.scratch_bytes(), floats * int64_t{sizeof(float)});
  }

  int64_t workspace_bytes(const KernelCall& call) const override {
    const Extents& queries = call.inputs[kQuery].shape;
    return are_few(queries[1]) ? few_.workspace_bytes(queries[0], queries[1]) : 0;
  }

  void run(const KernelCall& call) const override {
    const Lengths lengths(call.inputs);
    check_sizes(call.inputs, lengths, settings_.sizes);
    if (!lengths.in_place && lengths.past > 0) append(call, lengths, true);
    if (lengths.fresh == 0) return;
    append(call, lengths, false);
    if (!are_few(lengths.queries)) return attend_runs(call, lengths);
    const int64_t keys = settings_.window > 0 ? std::min(settings_.window, lengths.total()) : lengths.total();
    few_.run(call, {lengths.sequences, lengths.queries, keys},
             [&](int64_t sequence, int64_t kv_head) { return group_of(call, lengths, sequence, kv_head); });
  }

 private:
  // One at a time, a query takes about twice as long as its lane of a panel.
  bool are_few(int64_t queries) const { return 2 * queries <= panel_width_; }

  // For each head of a task: enough that widening the keys is a hundredth of the work.
  int64_t most_panels() const {
    constexpr int64_t kQueriesOfAllHeads = 192;
    return ceil_div(kQueriesOfAllHeads, group_heads_ * panel_width_);
  }

  CacheRows cache_of(const KernelCall& call, const Lengths& lengths, bool values, int64_t group) const {
    const TensorView& all =
        lengths.in_place ? call.inputs[values ? kPastValue : kPastKey] : call.outputs[values ? 2 : 1];
    const int64_t size = values ? settings_.sizes.value_size : settings_.sizes.key_size;
    CacheRows rows{all.data, size, size, lengths.in_place && settings_.half_cache};
    rows.start = rows.row(group * lengths.room);
    return rows;
  }

  Turn turn_of(const KernelCall& call, int64_t sequence, int64_t first) const {
    const int64_t pairs = call.inputs[kCos].shape[2];
    const auto rows_of = [&](const TensorView& table) {
      return advanced(floats(table), ((table.shape[0] == 1 ? 0 : sequence) * table.shape[1] + first) * pairs);
    };
    return {rows_of(call.inputs[kCos]), rows_of(call.inputs[kSin]), pairs, settings_.interleaved};
  }

  // Brings the past positions, or the new ones, into the caches.
  void append(const KernelCall& call, const Lengths& lengths, bool past) const {
    const int64_t kv_heads = settings_.sizes.kv_heads;
    const int64_t count = past ? lengths.past : lengths.fresh;
    const auto append_head = [&](int64_t group, bool values, int thread) {
      const CacheRows cache = cache_of(call, lengths, values, group);
      const int64_t size = cache.size;
      const int64_t sequence = group / kv_heads;
      const HeadRows source =
          past ? HeadRows{floats(call.inputs[values ? kPastValue : kPastKey]) + group * count * size, size, size}
               : HeadRows{floats(call.inputs[values ? kValue : kKey]) +
                              (sequence * count * kv_heads + group % kv_heads) * size,
                          kv_heads * size, size};
      routines_.append({.source = source,
                        .count = count,
                        .turn = past || values ? Turn() : turn_of(call, sequence, 0),
                        .rounded = settings_.half_cache,
                        .cache = cache,
                        .first_place = past ? 0 : lengths.past,
                        .scratch = reinterpret_cast<float*>(call.scratch_of(thread))});
    };
    parallel_work(call.pool, 2 * lengths.sequences * kv_heads, count * settings_.sizes.key_size,
                  [&](int64_t first, int64_t end, int thread) {
                    for (int64_t item = first; item < end; ++item) append_head(item / 2, item % 2 == 1, thread);
                  });
  }

  HeadGroup group_of(const KernelCall& call, const Lengths& lengths, int64_t sequence, int64_t kv_head) const {
    const auto& [heads, kv_heads, key_size, value_size] = settings_.sizes;
    const int64_t first_head = kv_head * group_heads_;
    const int64_t start = sequence * lengths.queries * heads + first_head;
    const TensorView& bias = call.inputs[kDistanceBias];
    return {.queries = {floats(call.inputs[kQuery]) + start * key_size, heads * key_size, key_size},
            .output = {floats(call.outputs[0]) + start * value_size, heads * value_size, value_size},
            .heads = group_heads_,
            .keys = cache_of(call, lengths, false, sequence * kv_heads + kv_head),
            .values = cache_of(call, lengths, true, sequence * kv_heads + kv_head),
            .key_count = lengths.total(),
            .scale = settings_.scale,
            .key_bias = advanced(floats(call.inputs[kKeyMask]), sequence * lengths.total()),
            .if_hidden = kNan,
            .if_nan = kNan,
            .causal = true,
            .first_place = lengths.total() - lengths.queries,
            .window = settings_.window,
            .softcap = settings_.softcap,
            .turn = turn_of(call, sequence, lengths.fresh - lengths.queries),
            .distance_bias = advanced(floats(bias), first_head * bias.shape[1]),
            .reach = bias.shape[1] / 2};
  }

  void attend_runs(const KernelCall& call, const Lengths& lengths) const {
    constexpr int64_t kLeastTasksPerThread = 4;
    const int64_t kv_heads = settings_.sizes.kv_heads;
    const int64_t groups = lengths.sequences * kv_heads;
    const int64_t panels = ceil_div(lengths.queries, panel_width_);
    const int64_t length =
        panel_width_ *
        std::clamp<int64_t>(groups * panels / (kLeastTasksPerThread * call.pool.size()), 1, most_panels());
    const int64_t runs = ceil_div(lengths.queries, length);
    call.pool.parallel_for(groups * runs, [&](int64_t task, int thread) {
      // Later queries see more keys, so they go first, and threads end on short tasks.
      const int64_t first = (runs - 1 - task % runs) * length;
      routines_.attend_run(
          group_of(call, lengths, task / runs / kv_heads, task / runs % kv_heads),
          {first, std::min(length, lengths.queries - first), reinterpret_cast<float*>(call.scratch_of(thread))});
    });
  }

  const DecodingRoutines& routines_;
  CachedAttentionSettings settings_;
  FewQueries few_;
  int64_t panel_width_;
  int64_t group_heads_;
};

}  // namespace

std::unique_ptr<Kernel> make_cached_attention(Isa isa, const CachedAttentionSettings& settings) {
  return std::make_unique<CachedAttention>(isa, settings);
}

}  // namespace burnish::cpu
