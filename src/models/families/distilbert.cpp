// BERT under other names, with no token types.
#include "models/family.h"

namespace burnish::models {
namespace {

constexpr LayerNames kLayerNames = {
    .query = "attention.q_lin",
    .key = "attention.k_lin",
    .value = "attention.v_lin",
    .attention_output = "attention.out_lin",
    .attention_norm = "sa_layer_norm",
    .expand = "ffn.lin1",
    .contract = "ffn.lin2",
    .output_norm = "output_layer_norm",
};

// sinusoidal_pos_embds only says how the stored position table was filled.
EncoderConfig configure(const Config& config) {
  return {
      .vocab_size = config["vocab_size"].size(30522),
      .max_position_embeddings = config["max_position_embeddings"].size(512),
      .type_vocab_size = 0,
      .hidden_size = config["hidden_size"].otherwise(config["dim"]).size(768),
      .num_hidden_layers = config["num_hidden_layers"].otherwise(config["n_layers"]).index(6),
      .num_attention_heads = config["num_attention_heads"].otherwise(config["n_heads"]).size(12),
      .intermediate_size = config["hidden_dim"].size(3072),
      .hidden_act = read_activation(config["activation"]),
  };
}

ValueId encode(const Module& model, const EncoderConfig& config, const EncoderInputs& inputs) {
  const ValueId embedded = embed(model["embeddings"], config, inputs);
  return encoder_layers(model["transformer.layer"], config, embedded, inputs.mask, kLayerNames);
}

}  // namespace

Family distilbert() {
  return {
      .base_prefix = "distilbert",
      .tokenizer_class = "DistilBertTokenizer",
      .configure = configure,
      .encode = encode,
      .text_head = {"pre_classifier", Activation::kRelu, "classifier"},
      .mask_head = {.dense = "vocab_transform", .norm = "vocab_layer_norm", .output = "vocab_projector"},
  };
}

}  // namespace burnish::models
