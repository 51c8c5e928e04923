#include <limits>
#include <numeric>
#include <vector>

#include "base/caches.h"
#include "base/error.h"
#include "runtime/cpu/decoding/few_queries.h"
#include "runtime/cpu/kernels.h"
#include "runtime/cpu/long_attention.h"
#include "runtime/cpu/operands.h"

namespace burnish::cpu {
namespace {

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

enum Input : uint8_t {
  kQuery,
  kKey,
  kValue,
  kKeyBias,
  kDistanceBias,
  kQueryStarts,
  kKeyStarts,
  kQueryPositions,
  kKeyPositions,
  kBias,
  kGate,
};

struct RowRange {
  int64_t first;
  int64_t count;
};

// Without the keys at either end that no query of a block gives any weight. The first of its `queries` sees `seen`
// keys. If the mask hides all of those, every key counts for it, as in the decomposition.
RowRange visible_keys(const float* key_bias, int64_t count, int64_t seen, int64_t queries, float future_bias) {
  if (seen <= 0 || (key_bias != nullptr && std::find(key_bias, key_bias + seen, 0.0F) == key_bias + seen)) {
    return {0, count};
  }
  if (seen < count && future_bias > ops::kHidingBias) return {0, count};
  count = std::min(count, seen + queries - 1);
  if (key_bias == nullptr) return {0, count};
  int64_t first = 0;
  while (key_bias[first] <= ops::kHidingBias) ++first;
  while (key_bias[count - 1] <= ops::kHidingBias) --count;
  return {first, count - first};
}

// Of an operand that broadcasts into four axes.
int64_t size_at(const TensorView& operand, int axis) {
  const int own = axis - 4 + operand.shape.rank();
  return own < 0 ? 1 : operand.shape[own];
}

int64_t length_of(const TensorView& operand) { return operand.shape[operand.shape.rank() - 2]; }

void check_sizes(std::span<const TensorView> inputs, int64_t heads, int64_t kv_heads) {
  const auto expect = [](int64_t size, int64_t wanted, std::string_view what, bool may_repeat) {
    if (size != wanted && !(may_repeat && size == 1)) fail("the inputs disagree on {}: {} and {}", what, wanted, size);
  };
  const int64_t batch = inputs[kQuery].shape[0];
  const int64_t keys = length_of(inputs[kKey]);
  for (const Input input : {kQuery, kKey, kValue, kKeyBias}) {
    const TensorView& operand = inputs[input];
    if (!operand.present()) continue;
    expect(operand.shape[0], batch, "the batch size", true);
    if (operand.shape.rank() == 4) expect(operand.shape[1], input == kQuery ? heads : kv_heads, "the heads", false);
    if (input != kQuery)
      expect(input == kKeyBias ? operand.shape[1] : length_of(operand), keys, "the number of keys", false);
  }
  for (const Input input : {kBias, kGate}) {
    expect(size_at(inputs[input], 0), batch, "the batch size", true);
    expect(size_at(inputs[input], 1), heads, "the heads", true);
    expect(size_at(inputs[input], 2), length_of(inputs[kQuery]), "the number of queries", true);
    expect(size_at(inputs[input], 3), keys, "the number of keys", true);
  }
}

/// One head of one sequence.
struct Place {
  int64_t sequence;
  int64_t head;
  RowRange queries;
  RowRange keys;
};

// Where a sequence's rows start in an operand that may have one sequence for all.
int64_t start_in(const TensorView& operand, int dense_rank, const RowRange& rows) {
  return operand.shape.rank() >= dense_rank && operand.shape[0] == 1 ? 0 : rows.first;
}

HeadRows head_rows(const TensorView& operand, const RowRange& rows, int64_t skipped, int64_t head, int64_t heads) {
  const int64_t width = operand.shape[operand.shape.rank() - 1];
  const int64_t first = start_in(operand, 3, rows);
  if (operand.shape.rank() == 4) {
    return {floats(operand) + (first * heads + head * rows.count + skipped) * width, width, width};
  }
  return {floats(operand) + (first + skipped) * width + head * (width / heads), width, width / heads};
}

template <class T>
PerScore<T> per_score(const TensorView& operand, const Place& place, int64_t first_query) {
  if (!operand.present()) return {};
  const auto stride = [&](int axis) {
    return size_at(operand, axis) == 1 ? 0 : operand.shape.count(axis - 3 + operand.shape.rank(), operand.shape.rank());
  };
  const int64_t offset = place.sequence * stride(0) + place.head * stride(1) + first_query * stride(2);
  return {static_cast<const T*>(operand.data) + offset, stride(2), stride(3)};
}

class Attention : public Kernel {
 public:
  Attention(Isa isa, const AttentionSettings& settings)
      : routines_(routines_for(isa)),
        attend_long_(long_attention_for(isa)),
        sizes_(settings.sizes),
        few_(isa, sizes_),
        long_room_(sizes_.key_size, sizes_.value_size, routines_.panel_width),
        scale_(settings.scale),
        causal_(settings.causal),
        mask_fill_(settings.mask_fill),
        guard_(settings.guard),
        encoder_(settings.encoder) {
    if (encoder_) heads_per_task_ = std::lcm(encoder_->layout().block, sizes_.value_size) / sizes_.value_size;
    if (!settings.distance_bias.present()) return;
    // Reversed and with its ends repeated, so that a block of consecutive queries reads consecutive elements.
    const int64_t columns = settings.distance_bias.shape[1];
    reach_ = columns / 2;
    for (int64_t head = 0; head < sizes_.heads; ++head) {
      for (int64_t after = -extended_reach(); after <= extended_reach(); ++after) {
        distance_bias_.push_back(
            floats(settings.distance_bias)[head * columns + reach_ - std::clamp(after, -reach_, reach_)]);
      }
    }
  }

  int64_t scratch_bytes() const override {
    const int64_t head_size = std::max(sizes_.key_size, sizes_.value_size);
    return std::max(
        {positions_bytes() + attention_scratch_floats(head_size, routines_.panel_width) * int64_t{sizeof(float)},
         encoder_ ? encoder_->scratch_bytes() : 0, few_.scratch_bytes()});
  }

  int64_t workspace_bytes(const KernelCall& call) const override {
    if (is_step(call)) return few_.workspace_bytes(call.outputs[0].shape[0], call.outputs[0].shape[1]);
    return is_long(call) ? long_room_.floats(most_long_panels()) * int64_t{sizeof(float)} * call.pool.size() : 0;
  }

  void run(const KernelCall& call) const override {
    const TensorView& key_starts = call.inputs[kKeyStarts];
    if (!key_starts.present()) check_sizes(call.inputs, sizes_.heads, sizes_.kv_heads);
    if (length_of(call.inputs[kKey]) == 0) {  // With no keys, each output is an empty sum.
      std::fill_n(floats(call.outputs[0]), call.outputs[0].count(), 0.0F);
      if (encoder_) encode(call, {0, row_count(call.outputs[0])}, 0, sizes_.heads, call.scratch_of(0));
      return;
    }
    if (is_step(call)) return run_step(call);
    if (is_long(call)) return run_long(call);
    const int64_t groups = sizes_.heads / heads_per_task_;
    const int64_t sequences = key_starts.present() ? key_starts.shape[0] - 1 : call.outputs[0].shape[0];
    const Sequences queries(call.inputs[kQueryStarts], sequences, row_count(call.outputs[0]));
    const Sequences keys(key_starts, sequences, sequences * length_of(call.inputs[kKey]));
    // A head's query blocks are shared out only when there are too few heads to keep the threads level.
    const int64_t shares = ceil_div(4 * call.pool.size(), sequences * groups);
    call.pool.parallel_for(sequences * groups * shares, [&](int64_t task, int thread) {
      const int64_t sequence = task / shares / groups;
      const int64_t first_head = task / shares % groups * heads_per_task_;
      Place place{sequence,
                  first_head,
                  {queries.start(sequence), queries.length(sequence)},
                  {keys.start(sequence), keys.length(sequence)}};
      const int64_t block = routines_.panel_width;
      const int64_t start = task % shares * block;
      for (; place.head < first_head + heads_per_task_; ++place.head) {
        for (int64_t first = start; first < place.queries.count; first += shares * block) {
          attend(call, place, first, call.scratch_of(thread));
        }
      }
      for (int64_t first = start; encoder_ && first < place.queries.count; first += shares * block) {
        const RowRange rows{place.queries.first + first, std::min(block, place.queries.count - first)};
        encode(call, rows, first_head, heads_per_task_, call.scratch_of(thread));
      }
    });
  }

 private:
  int64_t extended_reach() const { return reach_ + routines_.panel_width; }
  int64_t positions_bytes() const { return routines_.panel_width * int64_t{sizeof(int64_t)}; }

  float if_hidden() const { return guard_ == ops::SoftmaxGuard::kNone ? kNan : 0; }
  float if_nan() const { return guard_ == ops::SoftmaxGuard::kNan ? 0 : kNan; }

  // A decoder's step over keys and values that are laid out as a cache is, such as those of an encoder's result.
  bool is_step(const KernelCall& call) const {
    const std::span<const TensorView> inputs = call.inputs;
    const int64_t queries = length_of(inputs[kQuery]);
    return inputs[kKey].shape.rank() == 4 && inputs[kQuery].shape.rank() == 3 && sizes_.key_size > 0 &&
           (causal_ ? queries == 1 : 2 * queries <= routines_.panel_width) &&
           std::ranges::none_of(inputs.subspan(kDistanceBias), &TensorView::present);
  }

  void run_step(const KernelCall& call) const {
    const std::span<const TensorView> inputs = call.inputs;
    const int64_t queries = length_of(inputs[kQuery]);
    const int64_t keys = length_of(inputs[kKey]);
    const int64_t heads = sizes_.heads / sizes_.kv_heads;
    few_.run(call, {call.outputs[0].shape[0], queries, keys}, [&](int64_t sequence, int64_t kv_head) {
      const RowRange query_rows{sequence * queries, queries};
      const RowRange key_rows{sequence * keys, keys};
      const auto cached = [&](Input input) {
        const HeadRows rows = head_rows(inputs[input], key_rows, 0, kv_head, sizes_.kv_heads);
        return CacheRows{rows.start, rows.stride, rows.size, false};
      };
      return HeadGroup{.queries = head_rows(inputs[kQuery], query_rows, 0, kv_head * heads, sizes_.heads),
                       .output = head_rows(call.outputs[0], query_rows, 0, kv_head * heads, sizes_.heads),
                       .heads = heads,
                       .keys = cached(kKey),
                       .values = cached(kValue),
                       .key_count = keys,
                       .scale = scale_,
                       .key_bias = advanced(floats(inputs[kKeyBias]), start_in(inputs[kKeyBias], 2, key_rows)),
                       .if_hidden = if_hidden(),
                       .if_nan = if_nan()};
    });
    if (encoder_) encode(call, {0, row_count(call.outputs[0])}, 0, sizes_.heads, call.scratch_of(0));
  }

  bool is_long(const KernelCall& call) const {
    constexpr int64_t kLeastKeys = 256;
    return !causal_ && !encoder_ && sizes_.key_size > 0 && length_of(call.inputs[kKey]) >= kLeastKeys &&
           length_of(call.inputs[kQuery]) >= 2 * routines_.panel_width &&
           std::ranges::none_of(call.inputs.subspan(kKeyBias), &TensorView::present);
  }

  // As many as half of the second cache holds, but enough to be worth copying each block of keys.
  int64_t most_long_panels() const {
    constexpr int64_t kLeastQueries = 128;
    return std::max(kLeastQueries / routines_.panel_width,
                    second_cache_bytes() / 2 / (long_room_.panel * int64_t{sizeof(float)}));
  }

  void run_long(const KernelCall& call) const {
    const std::span<const TensorView> inputs = call.inputs;
    const int64_t width = routines_.panel_width;
    const int64_t queries = length_of(inputs[kQuery]);
    const int64_t keys = length_of(inputs[kKey]);
    const int64_t heads = call.outputs[0].shape[0] * sizes_.heads;
    const int64_t panels = ceil_div(queries, width);
    const int64_t shares =
        std::min(panels, round_up(ceil_div(panels, most_long_panels()), ceil_div(4 * call.pool.size(), heads)));
    call.pool.parallel_for(heads * shares, [&](int64_t task, int thread) {
      const int64_t sequence = task / shares / sizes_.heads;
      const int64_t head = task / shares % sizes_.heads;
      const int64_t kv_head = head / (sizes_.heads / sizes_.kv_heads);
      const int64_t first = panels * (task % shares) / shares * width;
      const int64_t end = std::min(queries, panels * (task % shares + 1) / shares * width);
      attend_long_(
          {.query = head_rows(inputs[kQuery], {sequence * queries, queries}, first, head, sizes_.heads),
           .key = head_rows(inputs[kKey], {sequence * keys, keys}, 0, kv_head, sizes_.kv_heads),
           .value = head_rows(inputs[kValue], {sequence * keys, keys}, 0, kv_head, sizes_.kv_heads),
           .output = head_rows(call.outputs[0], {sequence * queries, queries}, first, head, sizes_.heads),
           .queries = end - first,
           .keys = keys,
           .scale = scale_,
           .if_hidden = if_hidden(),
           .if_nan = if_nan(),
           .scratch = reinterpret_cast<float*>(call.workspace) + thread * long_room_.floats(most_long_panels())});
    });
  }

  void encode(const KernelCall& call, RowRange rows, int64_t first_head, int64_t heads, std::byte* scratch) const {
    const int64_t size = sizes_.value_size;
    const float* const start = floats(call.outputs[0]) + (rows.first * sizes_.heads + first_head) * size;
    encoder_->encode({start, sizes_.heads * size, rows.count, heads * size}, rows.first, first_head * size,
                     call.outputs[1], scratch);
  }

  void attend(const KernelCall& call, const Place& place, int64_t first_query, std::byte* scratch) const {
    const auto& [sequence, head, queries, keys] = place;
    const std::span<const TensorView> inputs = call.inputs;
    const int64_t kv_head = head / (sizes_.heads / sizes_.kv_heads);
    const int64_t query_count = std::min(routines_.panel_width, queries.count - first_query);
    const int64_t seen = causal_ ? first_query + 1 + keys.count - queries.count : keys.count;
    const float* key_bias = advanced(floats(inputs[kKeyBias]), start_in(inputs[kKeyBias], 2, keys));
    // A general bias may hide the very keys that the mask leaves.
    const RowRange visible = inputs[kBias].present() || inputs[kGate].present()
                                 ? RowRange{0, keys.count}
                                 : visible_keys(key_bias, keys.count, seen, query_count, mask_fill_);
    const int64_t* query_positions = advanced(integers(inputs[kQueryPositions]), queries.first + first_query);
    if (query_positions == nullptr && !distance_bias_.empty()) {
      auto* counted = reinterpret_cast<int64_t*>(scratch);
      for (int64_t i = 0; i < query_count; ++i) counted[i] = first_query + i;
      query_positions = counted;
    }
    routines_.attend({.query = head_rows(inputs[kQuery], queries, first_query, head, sizes_.heads),
                      .key = head_rows(inputs[kKey], keys, visible.first, kv_head, sizes_.kv_heads),
                      .value = head_rows(inputs[kValue], keys, visible.first, kv_head, sizes_.kv_heads),
                      .output = head_rows(call.outputs[0], queries, first_query, head, sizes_.heads),
                      .queries = query_count,
                      .keys = visible.count,
                      .scale = scale_,
                      .gate = per_score<bool>(inputs[kGate], place, first_query),
                      .bias = per_score<float>(inputs[kBias], place, first_query),
                      .key_bias = advanced(key_bias, visible.first),
                      .keys_seen = seen - visible.first,
                      .future_bias = mask_fill_,
                      .if_hidden = if_hidden(),
                      .if_nan = if_nan(),
                      .distance_bias = distance_bias_.empty()
                                           ? nullptr
                                           : &distance_bias_[head * (2 * extended_reach() + 1) + extended_reach()],
                      .reach = reach_,
                      .query_positions = query_positions,
                      .key_positions = advanced(integers(inputs[kKeyPositions]), keys.first + visible.first),
                      .first_key_position = visible.first,
                      .keys_in_cache = first_query > 0,
                      .scratch = reinterpret_cast<float*>(scratch + positions_bytes())});
  }

  const Routines& routines_;
  LongAttentionRoutine attend_long_;
  ops::HeadSizes sizes_;
  FewQueries few_;
  LongAttentionRoom long_room_;
  float scale_;
  bool causal_;
  float mask_fill_;
  ops::SoftmaxGuard guard_;
  std::optional<RowEncoder> encoder_;
  /// As many as make whole blocks of the encoded output.
  int64_t heads_per_task_ = 1;
  int64_t reach_ = 0;
  std::vector<float> distance_bias_;
};

}  // namespace

std::unique_ptr<Kernel> make_attention(Isa isa, const AttentionSettings& settings) {
  return std::make_unique<Attention>(isa, settings);
}

}  // namespace burnish::cpu
