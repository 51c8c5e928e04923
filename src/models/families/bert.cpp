#include "models/family.h"

namespace burnish::models {

Family bert() {
  return {
      .base_prefix = "bert",
      .tokenizer_class = "BertTokenizer",
      .takes_token_types = true,
      .configure = [](const Config& config) { return read_encoder_config(config); },
      .encode = encode_as_bert,
      .text_head = {"pooler.dense", Activation::kTanh, "classifier"},
      .mask_head = {.dense = "cls.predictions.transform.dense",
                    .norm = "cls.predictions.transform.LayerNorm",
                    .output = "cls.predictions.decoder",
                    .bias_alias = "cls.predictions.bias"},
      .unused_heads = {"cls.seq_relationship"},
  };
}

}  // namespace burnish::models
