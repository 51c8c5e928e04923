// RoBERTa with no token types, whose attention adds a learned bias for the distance from query to key.
#include "models/distance_bias.h"
#include "models/family.h"

namespace burnish::models {
namespace {

// transformers fixes these, whatever config.json says.
constexpr int64_t kPadId = 1;
constexpr DistanceBuckets kBuckets = {.count = 32, .reach = 128};

constexpr LayerNames kLayerNames = {
    .query = "attention.attn.q",
    .key = "attention.attn.k",
    .value = "attention.attn.v",
    .attention_output = "attention.attn.o",
    .attention_norm = "attention.LayerNorm",
};

EncoderConfig configure(const Config& config) {
  const Config buckets = config["relative_attention_num_buckets"];
  if (buckets.size(kBuckets.count) != kBuckets.count) buckets.refuse(std::to_string(kBuckets.count));
  return read_encoder_config(config, {.vocab_size = 30527, .type_vocab_size = 0, .uncounted_id = kPadId});
}

ValueId encode(const Module& model, const EncoderConfig& config, const EncoderInputs& inputs) {
  const ValueId embedded = embed(model["embeddings"], config, inputs);
  const Weight bias = distance_bias(model["encoder.relative_attention_bias"], config.num_attention_heads, kBuckets);
  return encoder_layers(model["encoder.layer"], config, embedded, inputs.mask, kLayerNames,
                        model.builder().constant(bias.constant, bias.stored_name));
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
