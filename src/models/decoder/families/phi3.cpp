// Llama with fused Linears, a sliding window, and rotary embeddings that may turn only part of a head.
#include "models/decoder/families/llama.h"

namespace burnish::models::decoder {
namespace {

ValueId phi3_layer(const Module& layer, const DecoderConfig& config, ValueId x, Attend attend) {
  Builder& b = layer.builder();
  const Values qkv =
      split_linears(layer["self_attn.qkv_proj"], layer["input_layernorm"].rms_norm(x, config.norm_eps),
                    {.widths = {config.query_width(), config.key_width(), config.key_width()}, .bias = false});
  x = b.op("Add", {layer["self_attn.o_proj"].linear(attend(qkv), config.hidden_size, /*bias=*/false), x});
  const Values both =
      split_linears(layer["mlp.gate_up_proj"], layer["post_attention_layernorm"].rms_norm(x, config.norm_eps),
                    {.widths = Integers(2, config.intermediate_size), .bias = false});
  const ValueId inner = gated(b, config, both[0], both[1]);
  return b.op("Add", {layer["mlp.down_proj"].linear(inner, config.hidden_size, /*bias=*/false), x});
}

}  // namespace

Decoder phi3(const Config& settings) {
  DecoderConfig config = read_decoder_config(settings, {.vocab_size = 32064,
                                                        .hidden_size = 3072,
                                                        .intermediate_size = 8192,
                                                        .max_position_embeddings = 4096,
                                                        .norm_eps = 1e-5F});
  add_rotary(config, settings,
             read_rotary_defaults(settings, {.turned_share = 1, .trained_length = 4096, .yarn_means_longrope = true}));
  const int64_t window = read_window(settings, 0);
  for (LayerAttention& layer : config.layers) layer.window = window;
  return {.config = config, .layer = phi3_layer, .finish = finish_as_llama};
}

}  // namespace burnish::models::decoder
