// Learned positions, and Linears that are stored transposed.
#include "models/decoder/decoder.h"

namespace burnish::models::decoder {
namespace {

ValueId conv1d(const Module& module, ValueId x, int64_t outputs) {
  return split_linears(module, x, {.widths = {outputs}, .transposed = true}).front();
}

ValueId embed(const Module& body, const DecoderConfig& config, ValueId words, ValueId positions) {
  return body.builder().op(
      "Add", {words, body["wpe"].embedding(positions, config.max_position_embeddings, config.hidden_size)});
}

ValueId gpt2_layer(const Module& layer, const DecoderConfig& config, ValueId x, Attend attend) {
  Builder& b = layer.builder();
  const Values qkv = split_linears(layer["attn.c_attn"], layer["ln_1"].layer_norm(x, config.norm_eps),
                                   {.widths = Integers(3, config.hidden_size), .transposed = true});
  x = b.op("Add", {conv1d(layer["attn.c_proj"], attend(qkv), config.hidden_size), x});
  const ValueId inner =
      conv1d(layer["mlp.c_fc"], layer["ln_2"].layer_norm(x, config.norm_eps), config.intermediate_size);
  return b.op("Add", {conv1d(layer["mlp.c_proj"], activate(b, inner, config.hidden_act), config.hidden_size), x});
}

}  // namespace

// reorder_and_upcast_attn only widens half-precision products.
Decoder gpt2(const Config& settings) {
  const auto either = [&](std::string_view usual, std::string_view own) {
    return settings[usual].present() ? usual : own;
  };
  DecoderConfig config =
      read_decoder_config(settings,
                          {.vocab_size = 50257,
                           .hidden_size = 768,
                           .intermediate_size = 0,
                           .num_hidden_layers = 12,
                           .num_attention_heads = 12,
                           .max_position_embeddings = 1024,
                           .hidden_act = Activation::kGeluTanh,
                           .norm_eps = 1e-5F,
                           .tie_word_embeddings = true},
                          {.hidden_size = either("hidden_size", "n_embd"),
                           .intermediate_size = "n_inner",
                           .num_hidden_layers = either("num_hidden_layers", "n_layer"),
                           .num_attention_heads = either("num_attention_heads", "n_head"),
                           .num_key_value_heads = "",
                           .head_dim = "",
                           .max_position_embeddings = either("max_position_embeddings", "n_positions"),
                           .hidden_act = "activation_function",
                           .norm_eps = "layer_norm_epsilon"});
  for (int64_t index = 0; index < config.num_hidden_layers; ++index) {
    float& scale = config.layers[index].scale;
    if (!settings["scale_attn_weights"].flag(true)) scale = 1;
    if (settings["scale_attn_by_inverse_layer_idx"].flag(false)) scale /= static_cast<float>(index + 1);
  }
  return {.config = config,
          .names = {.base_prefix = "transformer",
                    .embedding = "wte",
                    .layers = "h",
                    .buffers = {"attn.bias", "attn.masked_bias"},
                    .unused = {"multiple_choice_head"}},
          .embed = embed,
          .layer = gpt2_layer,
          .finish = [](const Module& body, const DecoderConfig& own, ValueId x) {
            return body["ln_f"].layer_norm(x, own.norm_eps);
          }};
}

}  // namespace burnish::models::decoder
