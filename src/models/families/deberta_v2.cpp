// BERT with relative attention, and with zeros for padding's embeddings. DeBERTa-v3 is of this type too.
#include "models/family.h"
#include "models/relative_attention.h"

namespace burnish::models {
namespace {

EncoderConfig configure(const Config& config) {
  EncoderConfig encoder =
      read_encoder_config(config, {.vocab_size = 128100,
                                   .type_vocab_size = 0,
                                   .hidden_size = 1536,
                                   .num_hidden_layers = 24,
                                   .num_attention_heads = 24,
                                   .intermediate_size = 6144,
                                   .layer_norm_eps = 1e-7F,
                                   .has_position_table = config["position_biased_input"].flag(true)});
  encoder.type_vocab_size = config["type_vocab_size"].index(0);
  encoder.embedding_size = config["embedding_size"].size(encoder.hidden_size);
  return encoder;
}

// The first layer's result also gets a convolution of its input. `real` is the mask, as floats [B, S, 1].
ValueId add_convolution(const Module& block, const EncoderConfig& config, ValueId input, ValueId x, ValueId real) {
  Builder& b = block.builder();
  const Config& settings = *config.settings;
  const int64_t width = config.hidden_size;
  const int64_t kernel = settings["conv_kernel_size"].size();
  const int64_t groups = settings["conv_groups"].size(1);
  if (kernel % 2 == 0) settings["conv_kernel_size"].refuse("an odd size");
  const auto swap_axes = [&](ValueId value) { return b.op("Transpose", {value}, {{"perm", Integers{0, 2, 1}}}); };
  const ValueId convolved =
      b.op("Conv",
           {swap_axes(input), block["conv.weight"].parameter({width, width / groups, kernel}),
            block["conv.bias"].parameter({width})},
           {{"kernel_shape", Integers{kernel}}, {"pads", Integers(2, kernel / 2)}, {"group", groups}});
  x = b.op("Add", {activate(b, swap_axes(convolved), read_activation(settings["conv_act"], "tanh")), x});
  return b.op("Mul", {block["LayerNorm"].layer_norm(x, config.layer_norm_eps), real});
}

ValueId encode(const Module& model, const EncoderConfig& config, const EncoderInputs& inputs) {
  Builder& b = model.builder();
  const Module embeddings = model["embeddings"];
  ValueId x = sum_embeddings(embeddings, config, inputs);
  if (config.embedding_size != config.hidden_size)
    x = embeddings["embed_proj"].linear(x, config.hidden_size, /*bias=*/false);
  const ValueId real = b.unsqueeze(b.cast(inputs.mask, DType::kFloat32), {2});
  x = b.op("Mul", {embeddings["LayerNorm"].layer_norm(x, config.layer_norm_eps), real});

  const RelativeAttention attention(model["encoder"], config, inputs.mask);
  for (int64_t index = 0; index < config.num_hidden_layers; ++index) {
    const Module layer = model["encoder.layer"][index];
    layer.begin_scope();
    const ValueId input = x;
    x = finish_layer(layer, config, input, attention.mix(layer["attention.self"], input));
    if (index == 0 && (*config.settings)["conv_kernel_size"].real(0) > 0)
      x = add_convolution(model["encoder.conv"], config, input, x, real);
  }
  return x;
}

void adapt(Family& family, const Config& config) {
  family.takes_token_types = config["type_vocab_size"].index(0) > 0;
  family.text_head.activation = read_activation(config["pooler_hidden_act"]);
  if (config["legacy"].flag(true)) return;
  family.mask_head = {.dense = "lm_predictions.lm_head.dense",
                      .norm = "lm_predictions.lm_head.LayerNorm",
                      .output = "lm_predictions.lm_head",
                      .is_always_tied = true};
}

}  // namespace

Family deberta_v2() {
  Family family = bert();
  family.base_prefix = "deberta";
  family.tokenizer_class = "DebertaV2Tokenizer";
  family.configure = configure;
  family.encode = encode;
  family.adapt = adapt;
  // Microsoft's checkpoints also hold what only their pretraining used.
  family.unused_heads = {"cls.predictions",
                         "lm_predictions",
                         "mask_predictions",
                         "embeddings.position_embeddings",
                         "embeddings.word_embeddings._weight",
                         "encoder.LayerNorm"};
  return family;
}

}  // namespace burnish::models
