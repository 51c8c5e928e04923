// Rotary embeddings, norms before each block and gated feed-forward blocks. Most layers attend only within a window.
#include <cmath>

#include "ir/ops/rotary.h"
#include "models/decoder/blocks.h"
#include "models/distance_bias.h"
#include "models/family.h"

namespace burnish::models {
namespace {

EncoderConfig configure(const Config& config) {
  EncoderConfig encoder = read_encoder_config(config, {.vocab_size = 50368,
                                                       .max_position_embeddings = 8192,
                                                       .type_vocab_size = 0,
                                                       .num_hidden_layers = 22,
                                                       .intermediate_size = 1152,
                                                       .has_position_table = false});
  encoder.hidden_act = read_activation(config["hidden_activation"]);
  encoder.layer_norm_eps = static_cast<float>(config["norm_eps"].real(1e-5));
  return encoder;
}

ValueId norm(const Module& module, const EncoderConfig& config, ValueId x) {
  return module.layer_norm(x, config.layer_norm_eps, (*config.settings)["norm_bias"].flag(false));
}

// Each layer's window, which is centred on the token, and its rotary embeddings.
std::vector<decoder::LayerAttention> read_layers(const EncoderConfig& config) {
  const Config& settings = *config.settings;
  decoder::DecoderConfig all{.num_hidden_layers = config.num_hidden_layers};
  all.layers.resize(config.num_hidden_layers, {.scale = static_cast<float>(1 / std::sqrt(config.head_size()))});
  const int64_t period = settings["global_attn_every_n_layers"].size(3);
  decoder::add_windows(all, settings["layer_types"], settings["local_attention"].size(128) / 2 + 1,
                       [&](int64_t layer) { return layer % period != 0; });
  const auto rotary = [&](std::string_view type, std::string_view old_key, double usual_theta) {
    const Config own = settings["rope_parameters"][type];
    return decoder::read_rotary(
        settings["rope_scaling"].truthy() ? settings["rope_scaling"] : own,
        {.theta = decoder::positive(own["rope_theta"].otherwise(settings[old_key]), usual_theta)}, config.head_size(),
        config.max_position_embeddings);
  };
  const decoder::Rotary full = rotary(decoder::kFullLayer, "global_rope_theta", 160000);
  // In transformers 4, null means the global one.
  const decoder::Rotary sliding =
      decoder::is_null(settings, "local_rope_theta") ? full : rotary(decoder::kSlidingLayer, "local_rope_theta", 10000);
  for (decoder::LayerAttention& layer : all.layers) layer.rotary = layer.window > 0 ? sliding : full;
  return all.layers;
}

ValueId attend(const Module& attention, const EncoderConfig& config, const decoder::LayerAttention& layer, ValueId x,
               const EncoderInputs& inputs) {
  Builder& b = attention.builder();
  const int64_t heads = config.num_attention_heads;
  const bool bias = (*config.settings)["attention_bias"].flag(false);
  const auto [cos, sin] = decoder::rotary_tables(b, *layer.rotary, b.unsqueeze(b.positions(inputs.ids, 1), {0}));
  Values operands =
      decoder::split_linears(attention["Wqkv"], x, {.widths = Integers(3, config.hidden_size), .bias = bias});
  for (const int turned : {0, 1})
    operands[turned] = ops::rotate_heads(b, operands[turned], heads, cos, sin, /*interleaved=*/false);
  operands.insert(operands.end(),
                  {inputs.mask, layer.window > 0 ? window_bias(b, heads, layer.window) : ValueId::kNone});
  return attention["Wo"].linear(b.op("Attention", operands, {{"heads", heads}, {"scale", layer.scale}}),
                                config.hidden_size, bias);
}

ValueId feed_forward(const Module& mlp, const EncoderConfig& config, ValueId x) {
  Builder& b = mlp.builder();
  const bool bias = (*config.settings)["mlp_bias"].flag(false);
  const Values halves =
      decoder::split_linears(mlp["Wi"], x, {.widths = Integers(2, config.intermediate_size), .bias = bias});
  return mlp["Wo"].linear(b.op("Mul", {activate(b, halves[0], config.hidden_act), halves[1]}), config.hidden_size,
                          bias);
}

ValueId encode(const Module& model, const EncoderConfig& config, const EncoderInputs& inputs) {
  Builder& b = model.builder();
  model["embeddings"].begin_scope();
  ValueId x = model["embeddings.tok_embeddings"].embedding(inputs.ids, config.vocab_size, config.hidden_size);
  x = norm(model["embeddings.norm"], config, x);
  for (int64_t index = 0; const decoder::LayerAttention& attention : read_layers(config)) {
    const Module layer = model["layers"][index];
    layer.begin_scope();
    const ValueId normal = index++ == 0 ? x : norm(layer["attn_norm"], config, x);
    x = b.op("Add", {attend(layer["attn"], config, attention, normal, inputs), x});
    x = b.op("Add", {feed_forward(layer["mlp"], config, norm(layer["mlp_norm"], config, x)), x});
  }
  return norm(model["final_norm"], config, x);
}

ValueId prepare_head(Task task, const Module& model, const EncoderConfig& config, ValueId x, ValueId mask) {
  constexpr std::pair<std::string_view, bool> kAverages[] = {{"cls", false}, {"mean", true}};
  Builder& b = model.builder();
  const Config& settings = *config.settings;
  if (task == Task::kTextClassification) {
    const Config pooling = settings["classifier_pooling"];
    x = pooling.look_up(pooling.string("cls"), kAverages) ? b.op("Pool", {x, mask}) : b.select(x, 1, 0);
  }
  x = model["head.dense"].linear(x, config.hidden_size, settings["classifier_bias"].flag(false));
  return norm(model["head.norm"], config, activate(b, x, read_activation(settings["classifier_activation"])));
}

}  // namespace

Family modernbert() {
  return {
      .base_prefix = "model",
      .configure = configure,
      .encode = encode,
      .text_head = {"head.dense", Activation::kGelu, "classifier"},
      .mask_head = {.dense = "head.dense", .norm = "head.norm", .output = "decoder"},
      .word_table = "embeddings.tok_embeddings",
      .span_head = "classifier",
      .prepare_head = prepare_head,
      .adapt = [](Family& family,
                  const Config& config) { family.mask_head.has_bias = config["decoder_bias"].flag(true); },
  };
}

}  // namespace burnish::models
