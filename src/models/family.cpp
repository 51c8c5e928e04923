#include "models/family.h"

#include "models/architecture.h"
#include "models/axes.h"
#include "models/heads.h"
#include "models/sentence_steps.h"

namespace burnish::models {
namespace {

constexpr std::pair<std::string_view, Family (*)()> kFamilies[] = {
    {"bert", bert},     {"distilbert", distilbert}, {"electra", electra},
    {"mpnet", mpnet},   {"roberta", roberta},       {"xlm-roberta", xlm_roberta},
    {"albert", albert}, {"deberta-v2", deberta_v2}, {"modernbert", modernbert},
};

// What transformers' older releases saved beside the weights.
constexpr const char* kBuffers[] = {"embeddings.position_ids", "embeddings.token_type_ids"};

EncoderConfig supported_config(const Family& family, const Config& config) {
  config["position_embedding_type"].allow_only("absolute");
  for (const char* key : {"is_decoder", "add_cross_attention"}) {
    if (config[key].truthy()) config[key].refuse();
  }
  EncoderConfig encoder = family.configure(config);
  encoder.settings = config;
  return encoder;
}

EncoderInputs add_inputs(Builder& b, const EncoderConfig& config, bool token_types) {
  if (config.longest_sequence() < 1) fail("config.json has a pad_token_id that leaves no room in its position table");
  if (config.has_position_table) b.limit_dim(kSequenceAxis, {config.longest_sequence(), "the model's position table"});
  EncoderInputs inputs{
      .ids = b.input("input_ids", token_integers(), IntegerRange{0, config.vocab_size - 1, "the vocabulary"}),
      .mask = b.input("attention_mask", token_integers())};
  if (token_types) {
    inputs.token_types = b.input("token_type_ids", token_integers(),
                                 IntegerRange{0, config.type_vocab_size - 1, "the model's token types"});
  }
  return inputs;
}

Model build_encoder(Family family, const Checkpoint& checkpoint) {
  const Config& config = checkpoint.config;
  const EncoderConfig encoder = supported_config(family, config);
  if (family.adapt != nullptr) family.adapt(family, config);
  Weights weights = checkpoint.weights(family.base_prefix);
  tie_mask_head(family, config, weights);
  const Task chosen = choose_task(checkpoint.task, family, config, weights);
  const bool embeds_sentences = chosen == Task::kFeatureExtraction && !checkpoint.layout.steps.empty();

  Builder b;
  const Module model(b, weights);
  const EncoderInputs inputs = add_inputs(b, encoder, family.takes_token_types && !embeds_sentences);
  const ValueId hidden = family.encode(model, encoder, inputs);
  if (embeds_sentences) {
    b.output("token_embeddings", hidden);
    b.output("sentence_embedding", embed_sentences(b, checkpoint.layout, hidden, inputs.mask));
  }
  add_head(chosen, family, encoder, model, hidden, inputs.mask);

  for (const char* buffer : kBuffers) weights.dismiss(buffer);
  dismiss_other_heads(chosen, family, weights);
  weights.check_all_accounted_for();
  return {.parts = {{.graph = b.finish()}}, .metadata = {{"task", to_string(chosen)}}};
}

}  // namespace

std::vector<Architecture> text_encoder_architectures() {
  std::vector<Architecture> all;
  for (const auto& [model_type, define] : kFamilies) {
    const Family family = define();
    all.push_back({model_type, family.tokenizer_class,
                   [family](const Config& config) { return supported_config(family, config).longest_sequence(); },
                   [family](const Checkpoint& checkpoint) { return build_encoder(family, checkpoint); }});
  }
  return all;
}

}  // namespace burnish::models
