#include "models/media/layers.h"

namespace burnish::models {
namespace {

// A scale is folded into the weights, which leaves the residual sum next to the product for the engine to fuse.
ValueId end_branch(const Module& layer, std::string_view linear, std::string_view scale, ValueId x, int64_t width) {
  if (scale.empty()) return layer[linear].linear(x, width);
  Builder& b = layer.builder();
  const ConstantPtr factors = layer[scale].stored({width}).constant;
  const Weight weight = layer[linear]["weight"].stored({width, b.type(x).fixed(-1)});
  const Weight bias = layer[linear]["bias"].stored({width});
  return b.op("Linear", {x, scaled_rows(b, weight, factors), scaled_rows(b, bias, factors)});
}

ValueId expand(const Module& linear, const EncoderConfig& config, bool gated, ValueId x) {
  Builder& b = linear.builder();
  const int64_t inner = config.intermediate_size;
  if (!gated) return activate(b, linear.linear(x, inner), config.hidden_act);
  const ValueId both = linear.linear(x, 2 * inner);
  return b.op("Mul",
              {activate(b, slice(b, both, 2, 0, inner), config.hidden_act), slice(b, both, 2, inner, 2 * inner)});
}

}  // namespace

EncoderConfig read_layer_config(const Config& config, const EncoderConfig& defaults,
                                std::string_view default_activation) {
  EncoderConfig layers = read_encoder_config(config, defaults);
  layers.hidden_act = read_activation(config["hidden_act"], default_activation);
  if (layers.hidden_size % layers.num_attention_heads != 0) {
    config["num_attention_heads"].refuse("a number that divides hidden_size");
  }
  return layers;
}

Values pre_norm_layers(const Module& layers, const EncoderConfig& config, const PreNormLayer& plan, ValueId x,
                       ValueId mask) {
  Builder& b = layers.builder();
  const int64_t width = config.hidden_size;
  const AttentionConfig attention{
      .heads = config.num_attention_heads, .bias = plan.qkv_bias, .causal = plan.causal, .names = plan.attention};
  Values states = {x};
  for (int64_t index = 0; index < config.num_hidden_layers; ++index) {
    const Module layer = layers[index];
    layer.begin_scope();
    ValueId inner = layer[plan.attention_norm].layer_norm(x, config.layer_norm_eps);
    inner = mix_rows(layer, attention, inner, inner, mask);
    x = b.op("Add", {end_branch(layer, plan.attention.output, plan.attention_scale, inner, width), x});
    inner = layer[plan.mlp_norm].layer_norm(x, config.layer_norm_eps);
    inner = expand(layer[plan.expand], config, plan.gated, inner);
    x = b.op("Add", {end_branch(layer, plan.contract, plan.mlp_scale, inner, width), x});
    states.push_back(x);
  }
  return states;
}

ValueId scaled_rows(Builder& b, const Weight& weight, ConstantPtr factors) {
  const auto scale = [columns = weight.constant->columns()](std::span<const Tensor> sources, const TensorView& result) {
    const float* from = sources[0].elements<float>().data();
    float* to = result.elements<float>().data();
    for (const float factor : sources[1].elements<float>()) {
      for (int64_t column = 0; column < columns; ++column) *to++ = *from++ * factor;
    }
  };
  return b.constant(
      Constant::computed(DType::kFloat32, weight.constant->shape(), {weight.constant, std::move(factors)}, scale),
      weight.stored_name);
}

ValueId slice(Builder& b, ValueId x, int64_t axis, int64_t first, int64_t end) {
  return b.op("Slice", {x, b.integers({first}), b.integers({end}), b.integers({axis})});
}

}  // namespace burnish::models
