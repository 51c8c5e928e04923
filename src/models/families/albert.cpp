// BERT with narrow embeddings, whose layers use the same few sets of weights over and over.
#include "models/family.h"

namespace burnish::models {
namespace {

constexpr LayerNames kLayerNames = {
    .query = "attention.query",
    .key = "attention.key",
    .value = "attention.value",
    .attention_output = "attention.dense",
    .attention_norm = "attention.LayerNorm",
    .expand = "ffn",
    .contract = "ffn_output",
    .output_norm = "full_layer_layer_norm",
};

EncoderConfig configure(const Config& config) {
  EncoderConfig encoder = read_encoder_config(config, {.vocab_size = 30000,
                                                       .hidden_size = 4096,
                                                       .num_attention_heads = 64,
                                                       .intermediate_size = 16384,
                                                       .embedding_size = config["embedding_size"].size(128)});
  encoder.hidden_act = read_activation(config["hidden_act"], "gelu_new");
  return encoder;
}

ValueId encode(const Module& model, const EncoderConfig& config, const EncoderInputs& inputs) {
  const Config& settings = *config.settings;
  const double layers_per_group =
      static_cast<double>(config.num_hidden_layers) / static_cast<double>(settings["num_hidden_groups"].size(1));
  ValueId x = embed(model["embeddings"], config, inputs);
  x = model["encoder.embedding_hidden_mapping_in"].linear(x, config.hidden_size);
  for (int64_t index = 0; index < config.num_hidden_layers; ++index) {
    const Module group =
        model["encoder.albert_layer_groups"][static_cast<int64_t>(static_cast<double>(index) / layers_per_group)];
    for (int64_t inner = 0; inner < settings["inner_group_num"].size(1); ++inner) {
      x = encoder_layer(group["albert_layers"][inner], config, x, inputs.mask, kLayerNames);
    }
  }
  return x;
}

}  // namespace

Family albert() {
  return {
      .base_prefix = "albert",
      .tokenizer_class = "AlbertTokenizer",
      .takes_token_types = true,
      .configure = configure,
      .encode = encode,
      .text_head = {"pooler", Activation::kTanh, "classifier"},
      .mask_head = {.dense = "predictions.dense",
                    .norm = "predictions.LayerNorm",
                    .output = "predictions.decoder",
                    .bias_alias = "predictions.bias"},
      .unused_heads = {"sop_classifier"},
  };
}

}  // namespace burnish::models
