// BERT whose embeddings may be narrower than its layers. Only a generator fills masks.
#include "models/family.h"

namespace burnish::models {
namespace {

EncoderConfig configure(const Config& config) {
  return read_encoder_config(config, {.hidden_size = 256,
                                      .num_attention_heads = 4,
                                      .intermediate_size = 1024,
                                      .embedding_size = config["embedding_size"].size(128)});
}

ValueId encode(const Module& model, const EncoderConfig& config, const EncoderInputs& inputs) {
  ValueId x = embed(model["embeddings"], config, inputs);
  if (config.embedding_size != config.hidden_size) x = model["embeddings_project"].linear(x, config.hidden_size);
  return encoder_layers(model["encoder.layer"], config, x, inputs.mask);
}

}  // namespace

Family electra() {
  return {
      .base_prefix = "electra",
      .tokenizer_class = "ElectraTokenizer",
      .takes_token_types = true,
      .configure = configure,
      .encode = encode,
      .text_head = {"classifier.dense", Activation::kGelu, "classifier.out_proj"},
      .mask_head = {.dense = "generator_predictions.dense",
                    .activation = Activation::kGelu,
                    .norm = "generator_predictions.LayerNorm",
                    .output = "generator_lm_head"},
      // Early discriminators were saved with a projection even where the widths agree, and it is never applied.
      .unused_heads = {"discriminator_predictions", "sequence_summary", "embeddings_project"},
  };
}

}  // namespace burnish::models
