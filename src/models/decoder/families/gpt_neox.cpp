// GPT-NeoX, Pythia, Dolly and StableLM-alpha: a query, key and value that are fused head by head, and a feed-forward
// block that may run beside attention.
#include "models/decoder/decoder.h"

namespace burnish::models::decoder {
namespace {

struct NeoxLayer {
  bool bias;
  bool parallel;

  ValueId operator()(const Module& layer, const DecoderConfig& config, ValueId x, Attend attend) const {
    Builder& b = layer.builder();
    const Values qkv =
        split_linears(layer["attention.query_key_value"], layer["input_layernorm"].layer_norm(x, config.norm_eps),
                      {.widths = Integers(3, config.hidden_size), .bias = bias, .runs = config.num_attention_heads});
    const ValueId sum = b.op("Add", {layer["attention.dense"].linear(attend(qkv), config.hidden_size, bias), x});
    ValueId inner = layer["post_attention_layernorm"].layer_norm(parallel ? x : sum, config.norm_eps);
    inner = activate(b, layer["mlp.dense_h_to_4h"].linear(inner, config.intermediate_size), config.hidden_act);
    return b.op("Add", {layer["mlp.dense_4h_to_h"].linear(inner, config.hidden_size), sum});
  }
};

}  // namespace

Decoder gpt_neox(const Config& settings) {
  DecoderConfig config = read_decoder_config(settings,
                                             {.vocab_size = 50432,
                                              .hidden_size = 6144,
                                              .intermediate_size = 24576,
                                              .num_hidden_layers = 44,
                                              .num_attention_heads = 64,
                                              .hidden_act = Activation::kGelu,
                                              .norm_eps = 1e-5F},
                                             {.num_key_value_heads = "", .head_dim = "", .norm_eps = "layer_norm_eps"});
  RotaryDefaults rotary = read_rotary_defaults(settings, {.turned_share = 0.25});
  rotary.theta = positive(settings["rotary_emb_base"], rotary.theta);
  rotary.turned_share = settings["rotary_pct"].real(rotary.turned_share);
  add_rotary(config, settings, rotary);
  return {.config = config,
          .names = {.base_prefix = "gpt_neox",
                    .heads = {"embed_out", "lm_head"},
                    .embedding = "embed_in",
                    .buffers = {"attention.bias", "attention.masked_bias", "attention.rotary_emb.inv_freq"}},
          .layer = NeoxLayer{settings["attention_bias"].flag(true), settings["use_parallel_residual"].flag(true)},
          .finish = [](const Module& body, const DecoderConfig& own, ValueId x) {
            return body["final_layer_norm"].layer_norm(x, own.norm_eps);
          }};
}

}  // namespace burnish::models::decoder
