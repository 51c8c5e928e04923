#include "models/decoder/families/llama.h"

namespace burnish::models::decoder {

ValueId LlamaLayer::operator()(const Module& layer, const DecoderConfig& config, ValueId x, Attend attend) const {
  Builder& b = layer.builder();
  const Module attention = layer["self_attn"];
  const auto normed = [&](const char* name, ValueId rows) {
    return for_each_head(b, config, rows,
                         [&](ValueId heads) { return attention[name].rms_norm(heads, config.norm_eps); });
  };
  Values qkv = project(attention, config, layer["input_layernorm"].rms_norm(x, config.norm_eps), projection_bias);
  if (head_norms) qkv = {normed("q_norm", qkv[0]), normed("k_norm", qkv[1]), qkv[2]};
  x = b.op("Add", {attention["o_proj"].linear(attend(qkv), config.hidden_size, output_bias), x});
  const ValueId inner = layer["post_attention_layernorm"].rms_norm(x, config.norm_eps);
  return b.op("Add", {gated_mlp(layer["mlp"], config, inner, mlp_bias), x});
}

ValueId finish_as_llama(const Module& body, const DecoderConfig& config, ValueId x) {
  return body["norm"].rms_norm(x, config.norm_eps);
}

// pretraining_tp only splits the products, to repeat the rounding of training.
Decoder llama(const Config& settings) {
  DecoderConfig config = read_decoder_config(settings, {});
  add_rotary(config, settings, read_rotary_defaults(settings));
  const bool bias = settings["attention_bias"].flag(false);
  return {
      .config = config,
      .layer = LlamaLayer{.projection_bias = bias, .output_bias = bias, .mlp_bias = settings["mlp_bias"].flag(false)},
      .finish = finish_as_llama};
}

}  // namespace burnish::models::decoder
