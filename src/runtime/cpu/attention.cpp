#include <vector>

#include "ir/ops/attention.h"
#include "runtime/cpu/kernels.h"
#include "runtime/cpu/operands.h"

namespace burnish::cpu {
namespace {

struct RowRange {
  int64_t first;
  int64_t count;
};

// Without the keys at either end that the mask hides. When it hides all, they all count, as in the decomposition.
RowRange visible_keys(const float* key_bias, int64_t count) {
  if (key_bias == nullptr || std::find(key_bias, key_bias + count, 0.0F) == key_bias + count) return {0, count};
  int64_t first = 0;
  while (key_bias[first] <= ops::kHidingBias) ++first;
  while (key_bias[count - 1] <= ops::kHidingBias) --count;
  return {first, count - first};
}

class Attention : public Kernel {
 public:
  Attention(const Routines& routines, const AttentionSettings& settings)
      : routines_(routines), heads_(settings.heads), head_size_(settings.head_size), scale_(settings.scale) {
    if (!settings.distance_bias.present()) return;
    // Reversed and with its ends repeated, so that a block of consecutive queries reads consecutive elements.
    const int64_t columns = settings.distance_bias.shape[1];
    reach_ = columns / 2;
    for (int64_t head = 0; head < heads_; ++head) {
      for (int64_t after = -extended_reach(); after <= extended_reach(); ++after) {
        distance_bias_.push_back(
            floats(settings.distance_bias)[head * columns + reach_ - std::clamp(after, -reach_, reach_)]);
      }
    }
  }

  int64_t scratch_bytes() const override {
    return positions_bytes() + attention_scratch_floats(head_size_, routines_.panel_width) * int64_t{sizeof(float)};
  }

  void run(const KernelCall& call) const override {
    if (call.inputs[1].count() == 0) {  // With no keys, each output is an empty sum.
      std::fill_n(floats(call.outputs[0]), call.outputs[0].count(), 0.0F);
      return;
    }
    const TensorView& key_starts = call.inputs[6];
    const int64_t sequences = key_starts.present() ? key_starts.shape[0] - 1 : call.inputs[1].shape[0];
    const Sequences queries(call.inputs[5], sequences, row_count(call.inputs[0]));
    const Sequences keys(key_starts, sequences, row_count(call.inputs[1]));
    // A head's query blocks are shared out only when there are too few heads to keep the threads level.
    const int64_t shares = ceil_div(4 * call.pool.size(), sequences * heads_);
    call.pool.parallel_for(sequences * heads_ * shares, [&](int64_t task, int thread) {
      const int64_t sequence = task / shares / heads_;
      const int64_t block = routines_.panel_width;
      for (int64_t first = task % shares * block; first < queries.length(sequence); first += shares * block) {
        attend(call, {queries.start(sequence), queries.length(sequence)}, first,
               {keys.start(sequence), keys.length(sequence)}, task / shares % heads_, call.scratch_of(thread));
      }
    });
  }

 private:
  int64_t extended_reach() const { return reach_ + routines_.panel_width; }
  int64_t positions_bytes() const { return routines_.panel_width * int64_t{sizeof(int64_t)}; }

  void attend(const KernelCall& call, RowRange queries, int64_t first_query, RowRange keys, int64_t head,
              std::byte* scratch) const {
    const int64_t width = heads_ * head_size_;
    const int64_t query_row = queries.first + first_query;
    const int64_t query_count = std::min(routines_.panel_width, queries.count - first_query);
    const RowRange visible = visible_keys(advanced(floats(call.inputs[3]), keys.first), keys.count);
    const int64_t key_row = keys.first + visible.first;
    const int64_t* query_positions = advanced(integers(call.inputs[7]), query_row);
    if (query_positions == nullptr && !distance_bias_.empty()) {
      auto* counted = reinterpret_cast<int64_t*>(scratch);
      for (int64_t i = 0; i < query_count; ++i) counted[i] = first_query + i;
      query_positions = counted;
    }
    routines_.attend({.query = floats(call.inputs[0]) + query_row * width + head * head_size_,
                      .key = floats(call.inputs[1]) + key_row * width + head * head_size_,
                      .value = floats(call.inputs[2]) + key_row * width + head * head_size_,
                      .output = floats(call.outputs[0]) + query_row * width + head * head_size_,
                      .stride = width,
                      .queries = query_count,
                      .keys = visible.count,
                      .head_size = head_size_,
                      .scale = scale_,
                      .key_bias = advanced(floats(call.inputs[3]), key_row),
                      .distance_bias = distance_bias_.empty()
                                           ? nullptr
                                           : &distance_bias_[head * (2 * extended_reach() + 1) + extended_reach()],
                      .reach = reach_,
                      .query_positions = query_positions,
                      .key_positions = advanced(integers(call.inputs[8]), key_row),
                      .first_key_position = visible.first,
                      .keys_in_cache = first_query > 0,
                      .scratch = reinterpret_cast<float*>(scratch + positions_bytes())});
  }

  const Routines& routines_;
  int64_t heads_;
  int64_t head_size_;
  float scale_;
  int64_t reach_ = 0;
  std::vector<float> distance_bias_;
};

}  // namespace

std::unique_ptr<Kernel> make_attention(const Routines& routines, const AttentionSettings& settings) {
  return std::make_unique<Attention>(routines, settings);
}

}  // namespace burnish::cpu
