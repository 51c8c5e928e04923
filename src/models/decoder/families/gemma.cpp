// Gemma 2 and 3: a norm on each side of both blocks, and sliding layers between full ones.
#include <algorithm>
#include <cmath>

#include "models/decoder/decoder.h"

namespace burnish::models::decoder {
namespace {

// An RMSNorm whose scale is stored less one.
ValueId norm(const Module& module, const DecoderConfig& config, ValueId x) {
  Builder& b = module.builder();
  const Weight stored = module["weight"].stored({b.type(x).fixed(-1)});
  const ConstantPtr scale =
      Constant::computed(DType::kFloat32, stored.constant->shape(), {stored.constant},
                         [](std::span<const Tensor> sources, const TensorView& result) {
                           std::ranges::transform(sources[0].elements<float>(), result.elements<float>().begin(),
                                                  [](float weight) { return 1 + weight; });
                         });
  return b.op("RMSNorm", {x, b.constant(scale, stored.stored_name)}, {{"epsilon", config.norm_eps}});
}

ValueId embed(const Module& body, const DecoderConfig& config, ValueId words, ValueId /*positions*/) {
  Builder& b = body.builder();
  return b.op("Mul", {words, b.scalar(std::sqrt(config.hidden_size), DType::kFloat32)});
}

struct GemmaLayer {
  bool bias;
  bool head_norms;

  ValueId operator()(const Module& layer, const DecoderConfig& config, ValueId x, Attend attend) const {
    Builder& b = layer.builder();
    const Module attention = layer["self_attn"];
    const auto normed = [&](const char* name, ValueId rows) {
      return for_each_head(b, config, rows, [&](ValueId heads) { return norm(attention[name], config, heads); });
    };
    Values qkv = project(attention, config, norm(layer["input_layernorm"], config, x), bias);
    if (head_norms) qkv = {normed("q_norm", qkv[0]), normed("k_norm", qkv[1]), qkv[2]};
    const ValueId mixed = attention["o_proj"].linear(attend(qkv), config.hidden_size, bias);
    x = b.op("Add", {norm(layer["post_attention_layernorm"], config, mixed), x});
    const ValueId inner = gated_mlp(layer["mlp"], config, norm(layer["pre_feedforward_layernorm"], config, x));
    return b.op("Add", {norm(layer["post_feedforward_layernorm"], config, inner), x});
  }
};

float read_cap(const Config& settings, std::string_view key, double fallback) {
  if (is_null(settings, key)) return 0;
  return static_cast<float>(settings[key].present() ? positive(settings[key]) : fallback);
}

// Every `period`-th layer is a full one.
Decoder gemma(const Config& settings, int64_t usual_vocabulary, int64_t usual_positions, int64_t period,
              bool head_norms) {
  DecoderConfig config = read_decoder_config(settings,
                                             {.vocab_size = usual_vocabulary,
                                              .hidden_size = 2304,
                                              .intermediate_size = 9216,
                                              .num_hidden_layers = 26,
                                              .num_attention_heads = 8,
                                              .num_key_value_heads = 4,
                                              .head_dim = 256,
                                              .max_position_embeddings = usual_positions,
                                              .hidden_act = Activation::kGeluTanh,
                                              .tie_word_embeddings = true},
                                             {.hidden_act = "hidden_activation"});
  add_windows(config, settings["layer_types"], read_window(settings, 4096),
              [&](int64_t layer) { return (layer + 1) % period != 0; });
  const auto scale = static_cast<float>(1 / std::sqrt(positive(settings["query_pre_attn_scalar"], 256)));
  for (LayerAttention& layer : config.layers) layer.scale = scale;
  return {.config = config,
          .embed = embed,
          .layer = GemmaLayer{settings["attention_bias"].flag(false), head_norms},
          .finish = [](const Module& body, const DecoderConfig& own, ValueId x) { return norm(body["norm"], own, x); }};
}

// Sliding layers have rotary embeddings of their own, which transformers 4's rope_scaling leaves alone.
void add_both_rotaries(DecoderConfig& config, const Config& settings) {
  const Config by_type = settings["rope_parameters"];
  for (const auto& [type, parameters] : by_type.members()) {
    if (type != kFullLayer && type != kSlidingLayer) by_type.refuse("parameters for each type of layer");
  }
  const auto read = [&](const Config& parameters, const Config& theta, double usual_theta) {
    return read_rotary(parameters, {.theta = positive(theta, usual_theta)}, config.head_dim,
                       config.max_position_embeddings);
  };
  const Rotary full = read(settings["rope_scaling"].truthy() ? settings["rope_scaling"] : by_type[kFullLayer],
                           by_type[kFullLayer]["rope_theta"].otherwise(settings["rope_theta"]), 1e6);
  const Rotary sliding = read(by_type[kSlidingLayer], settings["rope_local_base_freq"], 1e4);
  for (LayerAttention& layer : config.layers) layer.rotary = layer.window > 0 ? sliding : full;
}

}  // namespace

Decoder gemma2(const Config& settings) {
  if (settings["use_bidirectional_attention"].truthy()) settings["use_bidirectional_attention"].refuse();
  Decoder decoder = gemma(settings, 256000, 8192, 2, /*head_norms=*/false);
  add_rotary(decoder.config, settings, read_rotary_defaults(settings));
  const float cap = read_cap(settings, "attn_logit_softcapping", 50);
  for (LayerAttention& layer : decoder.config.layers) layer.softcap = cap;
  decoder.config.final_logit_softcapping = read_cap(settings, "final_logit_softcapping", 30);
  return decoder;
}

// transformers does not apply attn_logit_softcapping here.
Decoder gemma3_text(const Config& settings) {
  Decoder decoder = gemma(settings, 262208, 131072, settings["sliding_window_pattern"].size(6), /*head_norms=*/true);
  add_both_rotaries(decoder.config, settings);
  decoder.config.final_logit_softcapping = read_cap(settings, "final_logit_softcapping", 0);
  decoder.bidirectional = settings["use_bidirectional_attention"].flag(false);
  for (LayerAttention& layer : decoder.config.layers) {
    if (decoder.bidirectional && layer.window > 0) layer.window = layer.window / 2 + 1;  // It is centred on the token.
  }
  return decoder;
}

// The text part of the model that also takes images, whose head transformers never caps.
Decoder gemma3(const Config& settings) {
  Decoder decoder = gemma3_text(settings["text_config"]);
  decoder.config.tie_word_embeddings = settings["tie_word_embeddings"].flag(true);
  decoder.config.final_logit_softcapping = 0;
  decoder.names = {.bodies = {"language_model.model", "language_model"},
                   .heads = {"language_model.lm_head", "lm_head"},
                   .unused = {"vision_tower", "multi_modal_projector"}};
  return decoder;
}

}  // namespace burnish::models::decoder
