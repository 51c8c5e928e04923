// Llama's blocks with LayerNorm, rotary embeddings on part of each head, and an optional parallel residual.
#include "models/decoder/decoder.h"

namespace burnish::models::decoder {
namespace {

// Each head has a LayerNorm of its own, with no bias.
ValueId normalize_heads(const Module& norms, const DecoderConfig& config, ValueId x) {
  Builder& b = norms.builder();
  std::vector<ConstantPtr> scales(b.type(x).fixed(-1) / config.head_dim);
  for (int64_t head = 0; head < std::ssize(scales); ++head) {
    scales[head] = norms[head]["weight"].stored({config.head_dim}).constant;
  }
  x = for_each_head(b, config, x, [&](ValueId heads) { return bare_layer_norm(b, heads, config.norm_eps); });
  return b.op("Mul", {x, b.constant(Constant::concatenated(std::move(scales), 0))});
}

struct StableLayer {
  bool bias;
  bool head_norms;
  bool parallel;

  ValueId operator()(const Module& layer, const DecoderConfig& config, ValueId x, Attend attend) const {
    Builder& b = layer.builder();
    const Module attention = layer["self_attn"];
    ValueId inner = layer["input_layernorm"].layer_norm(x, config.norm_eps);
    Values qkv = project(attention, config, inner, bias);
    if (head_norms) {
      qkv[0] = normalize_heads(attention["q_layernorm.norms"], config, qkv[0]);
      qkv[1] = normalize_heads(attention["k_layernorm.norms"], config, qkv[1]);
    }
    x = b.op("Add", {attention["o_proj"].linear(attend(qkv), config.hidden_size, /*bias=*/false), x});
    if (!parallel) inner = layer["post_attention_layernorm"].layer_norm(x, config.norm_eps);
    return b.op("Add", {gated_mlp(layer["mlp"], config, inner), x});
  }
};

}  // namespace

Decoder stablelm(const Config& settings) {
  DecoderConfig config = read_decoder_config(settings,
                                             {.vocab_size = 50304,
                                              .hidden_size = 2560,
                                              .intermediate_size = 6912,
                                              .num_key_value_heads = 32,
                                              .max_position_embeddings = 4096,
                                              .norm_eps = 1e-5F},
                                             {.head_dim = "", .norm_eps = "layer_norm_eps"});
  add_rotary(config, settings, read_rotary_defaults(settings, {.turned_share = 0.25}));
  return {.config = config,
          .layer = StableLayer{settings["use_qkv_bias"].flag(false), settings["qk_layernorm"].flag(false),
                               settings["use_parallel_residual"].flag(false)},
          .finish = [](const Module& body, const DecoderConfig& own, ValueId x) {
            return body["norm"].layer_norm(x, own.norm_eps);
          }};
}

}  // namespace burnish::models::decoder
