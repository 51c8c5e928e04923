// RoBERTa with no token types, whose attention adds a learned bias for the distance from query to key.
#include <algorithm>
#include <cmath>

#include "models/family.h"

namespace burnish::models {
namespace {

// transformers fixes these, whatever config.json says.
constexpr int64_t kPadId = 1;
constexpr int64_t kBuckets = 32;
constexpr int64_t kReach = 128;

constexpr LayerNames kLayerNames = {
    .query = "attention.attn.q",
    .key = "attention.attn.k",
    .value = "attention.attn.v",
    .attention_output = "attention.attn.o",
    .attention_norm = "attention.LayerNorm",
};

// Each direction has half of the buckets: half of those for one distance each, and the rest growing geometrically.
// In float32, as in transformers, since some distances fall exactly on a boundary.
int64_t bucket_of(int64_t distance) {
  constexpr int64_t kPerSide = kBuckets / 2;
  constexpr int64_t kExact = kPerSide / 2;
  const int64_t side = distance > 0 ? kPerSide : 0;
  const int64_t length = std::abs(distance);
  if (length < kExact) return side + length;
  const float share =
      std::log(static_cast<float>(length) / kExact) / static_cast<float>(std::log(1.0 * kReach / kExact));
  return side + std::min(kExact + static_cast<int64_t>(share * (kPerSide - kExact)), kPerSide - 1);
}

ValueId distance_bias(const Module& table, int64_t heads) {
  const Weight weight = table["weight"].stored({kBuckets, heads});
  const Tensor by_bucket = weight.constant->materialize();
  std::vector<float> by_distance;
  for (int64_t head = 0; head < heads; ++head) {
    for (int64_t distance = -kReach; distance <= kReach; ++distance) {
      by_distance.push_back(by_bucket.elements<float>()[bucket_of(distance) * heads + head]);
    }
  }
  return table.builder().constant(Constant::of(Tensor::of({heads, 2 * kReach + 1}, by_distance)), weight.stored_name);
}

EncoderConfig configure(const Config& config) {
  const Config buckets = config["relative_attention_num_buckets"];
  if (buckets.size(kBuckets) != kBuckets) buckets.refuse(std::to_string(kBuckets));
  return read_encoder_config(config, {.vocab_size = 30527, .type_vocab_size = 0, .uncounted_id = kPadId});
}

ValueId encode(const Module& model, const EncoderConfig& config, const EncoderInputs& inputs) {
  const ValueId embedded = embed(model["embeddings"], config, inputs);
  const ValueId bias = distance_bias(model["encoder.relative_attention_bias"], config.num_attention_heads);
  return encoder_layers(model["encoder.layer"], config, embedded, inputs.mask, kLayerNames, bias);
}

}  // namespace

Family mpnet() {
  Family family = roberta();
  family.base_prefix = "mpnet";
  family.tokenizer_class = "MPNetTokenizer";
  family.configure = configure;
  family.encode = encode;
  return family;
}

}  // namespace burnish::models
