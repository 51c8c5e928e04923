// BERT whose positions leave out padding. XLM-RoBERTa differs only in its tokenizer.
#include "models/family.h"

namespace burnish::models {
namespace {

template <int64_t vocabulary>
EncoderConfig configure(const Config& config) {
  return read_encoder_config(config, {.vocab_size = vocabulary, .uncounted_id = config["pad_token_id"].index(1)});
}

}  // namespace

Family roberta() {
  return {
      .base_prefix = "roberta",
      .tokenizer_class = "RobertaTokenizer",
      .configure = configure<50265>,
      .encode = encode_as_bert,
      .text_head = {"classifier.dense", Activation::kTanh, "classifier.out_proj"},
      .mask_head = {.dense = "lm_head.dense",
                    .activation = Activation::kGelu,
                    .norm = "lm_head.layer_norm",
                    .output = "lm_head.decoder",
                    .bias_alias = "lm_head.bias"},
      .unused_heads = {"pooler.dense"},
  };
}

Family xlm_roberta() {
  Family family = roberta();
  family.tokenizer_class = "XLMRobertaTokenizer";
  family.configure = configure<30522>;
  return family;
}

}  // namespace burnish::models
