#include "models/relative_attention.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "ir/evaluator.h"
#include "ir/ops/attention.h"

namespace burnish::models {
namespace {

// A list, or one string with bars between its items.
bool lists(const Config& setting, std::string_view item) {
  if (!setting.is_string())
    return std::ranges::any_of(setting.items(), [&](const Config& each) { return each.string() == item; });
  std::string items = text("|{}|", setting.string());
  std::erase(items, ' ');
  std::ranges::transform(items, items.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return items.contains(text("|{}|", item));
}

struct Buckets {
  /// Of each direction. Zero gives every distance up to `reach` its own.
  int64_t count;
  int64_t reach;

  int64_t span() const { return count > 0 ? count : reach; }

  // In float32, as in transformers, since some distances fall exactly on a boundary.
  int64_t of(int64_t length) const {
    const int64_t exact = count / 2;
    if (count == 0 || length <= exact) return length;
    const float share = std::log(static_cast<float>(length) / static_cast<float>(exact)) /
                        std::log(static_cast<float>(static_cast<double>(reach - 1) / static_cast<double>(exact)));
    return exact + static_cast<int64_t>(std::ceil(share * static_cast<float>(exact - 1)));
  }
};

Buckets read_buckets(const EncoderConfig& config) {
  constexpr double kFarthest = 1 << 20;
  const Config count = (*config.settings)["position_buckets"];
  const double reach = (*config.settings)["max_relative_positions"].real(-1);
  const Buckets buckets{static_cast<int64_t>(std::clamp(count.real(0), 0.0, kFarthest)),
                        static_cast<int64_t>(std::min(
                            reach < 1 ? static_cast<double>(config.max_position_embeddings) : reach, kFarthest))};
  if (buckets.count > 0 &&
      (buckets.count < 4 || buckets.count / 2 >= buckets.reach - 1 || buckets.of(1 << 24) < buckets.count))
    count.refuse("from 4 to nearly twice the longest distance");
  return buckets;
}

ValueId places_of(Builder& b, const Buckets& buckets, ValueId mask) {
  const int64_t span = buckets.span();
  int64_t farthest = 0;
  while (buckets.of(farthest) < span) ++farthest;
  Integers by_distance;
  for (int64_t distance = -farthest; distance <= farthest; ++distance) {
    const int64_t bucket = distance < 0 ? -buckets.of(-distance) : buckets.of(distance);
    by_distance.push_back(std::clamp<int64_t>(span + bucket, 0, 2 * span - 1));
  }
  const auto number = [&](int64_t value) { return b.scalar(static_cast<double>(value), DType::kInt64); };
  const ValueId positions = b.positions(mask, 1);
  const ValueId shifted = b.op("Sub", {b.unsqueeze(b.op("Add", {positions, number(farthest)}), {1}), positions});
  return b.op("Gather",
              {b.integers(by_distance), b.op("Min", {b.op("Max", {shifted, number(0)}), number(2 * farthest)})});
}

ConstantPtr normalized(const ConstantPtr& vectors, const Module& norm, float epsilon) {
  Builder b;
  const auto parameter = [&](const char* name) { return b.constant(norm[name].stored({vectors->columns()}).constant); };
  b.output("normalized",
           b.op("LayerNorm", {b.constant(vectors), parameter("weight"), parameter("bias")}, {{"epsilon", epsilon}}));
  return Constant::of(evaluate(b.finish(), {}).front());
}

// scale * (vectors . weight' + bias), transposed. As a constant it costs a call nothing.
ConstantPtr projected(const ConstantPtr& vectors, const ConstantPtr& weight, const ConstantPtr& bias, float scale) {
  const auto formula = [scale](std::span<const Tensor> sources, const TensorView& result) {
    // A fixed count lets the compiler keep the sums in vector registers.
    constexpr int64_t kBlock = 32;
    const int64_t count = sources[0].shape[0];
    const int64_t depth = sources[0].shape[1];
    std::vector<std::array<float, kBlock>> block(depth);
    for (int64_t first = 0; first < count; first += kBlock) {
      const int64_t taken = std::min(kBlock, count - first);
      for (int64_t at = 0; at < taken * depth; ++at)
        block[at % depth][at / depth] = sources[0].elements<float>()[first * depth + at];
      for (int64_t output = 0; output < sources[1].shape[0]; ++output) {
        const float* factors = sources[1].elements<float>().data() + output * depth;
        std::array<float, kBlock> sums{};
        for (int64_t k = 0; k < depth; ++k) {
#pragma GCC unroll 32
          for (int64_t i = 0; i < kBlock; ++i) sums[i] += factors[k] * block[k][i];
        }
        for (int64_t i = 0; i < taken; ++i)
          result.elements<float>()[output * count + first + i] =
              scale * (sums[i] + sources[2].elements<float>()[output]);
      }
    }
  };
  return Constant::computed(DType::kFloat32, {weight->rows(), vectors->rows()}, {vectors, weight, bias}, formula);
}

}  // namespace

RelativeAttention::RelativeAttention(const Module& encoder, const EncoderConfig& config, ValueId mask)
    : b_(encoder.builder()), config_(config) {
  const Config& settings = *config.settings;
  const Config head_size = settings["attention_head_size"];
  if (head_size.size(config.head_size()) != config.head_size()) head_size.refuse("an equal share of hidden_size");
  queries_meet_distances_ = lists(settings["pos_att_type"], "c2p");
  keys_meet_distances_ = lists(settings["pos_att_type"], "p2c");
  scale_ = static_cast<float>(1 / std::sqrt(config.head_size() * (1 + queries_meet_distances_ + keys_meet_distances_)));
  const ValueId real = b_.cast(mask, DType::kBool);
  visible_ = b_.op("And", {b_.unsqueeze(real, {1, 2}), b_.unsqueeze(real, {1, 3})});
  if (!settings["relative_attention"].flag(false)) return;

  const Buckets buckets = read_buckets(config);
  places_ = places_of(b_, buckets, mask);
  vectors_ = encoder["rel_embeddings.weight"].stored({2 * buckets.span(), config.hidden_size}).constant;
  if (lists(settings["norm_rel_ebd"], "layer_norm"))
    vectors_ = normalized(vectors_, encoder["LayerNorm"], config.layer_norm_eps);
}

ValueId RelativeAttention::mix(const Module& attention, ValueId x) const {
  const int64_t width = config_.hidden_size;
  const bool shares = (*config_.settings)["share_att_key"].flag(false);
  const ValueId query = attention["query_proj"].linear(x, width);
  const ValueId key = attention["key_proj"].linear(x, width);
  const ValueId value = attention["value_proj"].linear(x, width);
  ValueId bias = b_.scalar(0, DType::kFloat32);
  if (vectors_ && queries_meet_distances_)
    bias = distance_scores(query, attention[shares ? "key_proj" : "pos_key_proj"], places_);
  if (vectors_ && keys_meet_distances_) {
    const ValueId by_key = distance_scores(key, attention[shares ? "query_proj" : "pos_query_proj"],
                                           b_.op("Transpose", {places_}, {{"perm", Integers{1, 0}}}));
    bias = b_.op("Add", {b_.op("Transpose", {by_key}, {{"perm", Integers{0, 1, 3, 2}}}), bias});
  }
  // A padded query sees no key, and so weighs them all alike.
  bias = b_.op("Where", {visible_, bias, b_.scalar(std::numeric_limits<float>::lowest(), DType::kFloat32)});
  return b_.op("Attention", {query, key, value, ValueId::kNone, ValueId::kNone, bias},
               {{"heads", config_.num_attention_heads}, {"scale", scale_}});
}

ValueId RelativeAttention::distance_scores(ValueId rows, const Module& linear, ValueId places) const {
  const int64_t width = config_.hidden_size;
  const int64_t heads = config_.num_attention_heads;
  const Weight weight = linear["weight"].stored({width, width});
  const ConstantPtr vectors = projected(vectors_, weight.constant, linear["bias"].stored({width}).constant, scale_);
  const ValueId by_head = b_.constant(Constant::reshaped(vectors, {heads, width / heads, vectors_->rows()}),
                                      weight.stored_name + ".distances");
  const ValueId scores = b_.op("MatMul", {ops::heads_first(b_, rows, heads), by_head});
  const ValueId rows_of_batch = b_.unsqueeze(ops::axis_size(b_, visible_, 0), {0});
  const ValueId spread =
      b_.op("Expand", {places, b_.op("Concat", {rows_of_batch, b_.integers({heads, 1, 1})}, {{"axis", 0}})});
  return b_.op("GatherElements", {scores, spread}, {{"axis", 3}});
}

}  // namespace burnish::models
