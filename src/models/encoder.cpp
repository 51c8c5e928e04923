#include "models/encoder.h"

#include <cmath>

namespace burnish::models {
namespace {

ValueId position_ids(Builder& b, const EncoderConfig& config, ValueId ids) {
  if (!config.uncounted_id) return b.unsqueeze(b.positions(ids, 1), {0});
  const ValueId uncounted = b.scalar(static_cast<double>(*config.uncounted_id), DType::kInt64);
  const ValueId counts = b.cast(b.op("Not", {b.op("Equal", {ids, uncounted})}), DType::kInt64);
  return b.op("Add", {b.op("Mul", {b.op("CumSum", {counts, b.scalar(1, DType::kInt64)}), counts}), uncounted});
}

ValueId first_row(Builder& b, const Weight& table) {
  const int64_t width = table.constant->columns();
  const Tensor row = Tensor::allocate(DType::kFloat32, {width});
  table.constant->read({.row = 0, .rows = 1, .column = 0, .columns = width}, row.bytes(), width);
  return b.constant(Constant::of(row), table.stored_name);
}

}  // namespace

int64_t EncoderConfig::head_size() const {
  if (hidden_size % num_attention_heads != 0)
    fail("config.json has {} attention heads, which do not divide its width of {}", num_attention_heads, hidden_size);
  return hidden_size / num_attention_heads;
}

EncoderConfig read_encoder_config(const Config& config, const EncoderConfig& defaults) {
  EncoderConfig result = defaults;
  result.vocab_size = config["vocab_size"].size(defaults.vocab_size);
  result.max_position_embeddings = config["max_position_embeddings"].size(defaults.max_position_embeddings);
  if (defaults.type_vocab_size > 0) result.type_vocab_size = config["type_vocab_size"].size(defaults.type_vocab_size);
  result.hidden_size = config["hidden_size"].size(defaults.hidden_size);
  result.num_hidden_layers = config["num_hidden_layers"].index(defaults.num_hidden_layers);
  result.num_attention_heads = config["num_attention_heads"].size(defaults.num_attention_heads);
  result.intermediate_size = config["intermediate_size"].size(defaults.intermediate_size);
  result.hidden_act = read_activation(config["hidden_act"]);
  result.layer_norm_eps = static_cast<float>(config["layer_norm_eps"].real(defaults.layer_norm_eps));
  return result;
}

ValueId sum_embeddings(const Module& embeddings, const EncoderConfig& config, const EncoderInputs& inputs) {
  Builder& b = embeddings.builder();
  embeddings.begin_scope();
  const int64_t width = config.embedding_width();
  ValueId sum = embeddings["word_embeddings"].embedding(inputs.ids, config.vocab_size, width);
  if (config.type_vocab_size > 0) {
    const Module types = embeddings["token_type_embeddings"];
    sum = b.op("Add", {sum, inputs.token_types == ValueId::kNone
                                ? first_row(b, types["weight"].stored({config.type_vocab_size, width}))
                                : types.embedding(inputs.token_types, config.type_vocab_size, width)});
  }
  if (!config.has_position_table) return sum;
  const ValueId positions = position_ids(b, config, inputs.ids);
  return b.op("Add",
              {sum, embeddings["position_embeddings"].embedding(positions, config.max_position_embeddings, width)});
}

ValueId embed(const Module& embeddings, const EncoderConfig& config, const EncoderInputs& inputs) {
  return embeddings["LayerNorm"].layer_norm(sum_embeddings(embeddings, config, inputs), config.layer_norm_eps);
}

ValueId encoder_layer(const Module& layer, const EncoderConfig& config, ValueId x, ValueId mask,
                      const LayerNames& names, ValueId distance_bias) {
  Builder& b = layer.builder();
  const int64_t width = config.hidden_size;
  const Attributes attention = {{"heads", config.num_attention_heads},
                                {"scale", static_cast<float>(1 / std::sqrt(config.head_size()))}};

  layer.begin_scope();
  const ValueId query = layer[names.query].linear(x, width);
  const ValueId key = layer[names.key].linear(x, width);
  const ValueId value = layer[names.value].linear(x, width);
  return finish_layer(layer, config, x, b.op("Attention", {query, key, value, mask, distance_bias}, attention), names);
}

ValueId finish_layer(const Module& layer, const EncoderConfig& config, ValueId x, ValueId mixed,
                     const LayerNames& names) {
  Builder& b = layer.builder();
  const int64_t width = config.hidden_size;
  x = b.op("Add", {layer[names.attention_output].linear(mixed, width), x});
  x = layer[names.attention_norm].layer_norm(x, config.layer_norm_eps);

  const ValueId inner = activate(b, layer[names.expand].linear(x, config.intermediate_size), config.hidden_act);
  x = b.op("Add", {layer[names.contract].linear(inner, width), x});
  return layer[names.output_norm].layer_norm(x, config.layer_norm_eps);
}

ValueId encoder_layers(const Module& layers, const EncoderConfig& config, ValueId x, ValueId mask,
                       const LayerNames& names, ValueId distance_bias) {
  for (int64_t index = 0; index < config.num_hidden_layers; ++index) {
    x = encoder_layer(layers[index], config, x, mask, names, distance_bias);
  }
  return x;
}

ValueId encode_as_bert(const Module& model, const EncoderConfig& config, const EncoderInputs& inputs) {
  return encoder_layers(model["encoder.layer"], config, embed(model["embeddings"], config, inputs), inputs.mask);
}

ValueId summarize(const Module& dense, ValueId hidden, Activation activation) {
  Builder& b = dense.builder();
  return activate(b, dense.linear(b.select(hidden, 1, 0), b.type(hidden).fixed(-1)), activation);
}

}  // namespace burnish::models
