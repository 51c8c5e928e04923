#include "models/decoder/decoder_config.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace burnish::models::decoder {
namespace {

// Of layers, of heads, and of a head's elements. No model comes near, and a mistaken count should not exhaust memory.
constexpr int64_t kMost = 1 << 14;

int64_t modest(const Config& setting, int64_t fallback) {
  const int64_t count = setting.size(fallback);
  if (count > kMost) setting.refuse(text("at most {}", kMost));
  return count;
}

void read_heads(DecoderConfig& config, const Config& settings, const ConfigKeys& keys) {
  const int64_t heads = modest(settings[keys.num_attention_heads], config.num_attention_heads);
  config.num_attention_heads = heads;
  const bool ungrouped = config.num_key_value_heads == 0 || is_null(settings, keys.num_key_value_heads);
  config.num_key_value_heads = settings[keys.num_key_value_heads].size(ungrouped ? heads : config.num_key_value_heads);
  if (heads % config.num_key_value_heads != 0) {
    fail("config.json has {} heads of keys and values, which do not divide its {} attention heads",
         config.num_key_value_heads, heads);
  }
  if (config.head_dim == 0 && !settings[keys.head_dim].present()) {
    if (config.hidden_size % heads != 0) {
      fail("config.json has {} attention heads, which do not divide its width of {}", heads, config.hidden_size);
    }
    config.head_dim = config.hidden_size / heads;
    if (config.head_dim > kMost) settings[keys.hidden_size].refuse(text("at most {} for each head", kMost));
  }
  config.head_dim = modest(settings[keys.head_dim], config.head_dim);
}

}  // namespace

int64_t DecoderConfig::context_length() const {
  int64_t length = std::numeric_limits<int64_t>::max();
  for (const LayerAttention& layer : layers) {
    length = std::min(length, layer.rotary ? layer.rotary->reach : max_position_embeddings);
  }
  return length;
}

DecoderConfig read_decoder_config(const Config& settings, const DecoderConfig& defaults, const ConfigKeys& keys) {
  if (settings["add_cross_attention"].truthy()) settings["add_cross_attention"].refuse();
  if (!settings["is_causal"].flag(true)) settings["is_causal"].refuse();
  DecoderConfig config = defaults;
  config.vocab_size = settings["vocab_size"].size(defaults.vocab_size);
  config.hidden_size = settings[keys.hidden_size].size(defaults.hidden_size);
  config.intermediate_size = settings[keys.intermediate_size].size(
      defaults.intermediate_size > 0 ? defaults.intermediate_size : 4 * config.hidden_size);
  config.num_hidden_layers = modest(settings[keys.num_hidden_layers], defaults.num_hidden_layers);
  read_heads(config, settings, keys);
  config.max_position_embeddings = settings[keys.max_position_embeddings].size(defaults.max_position_embeddings);
  if (settings[keys.hidden_act].present()) config.hidden_act = read_activation(settings[keys.hidden_act]);
  config.norm_eps = static_cast<float>(settings[keys.norm_eps].real(defaults.norm_eps));
  config.tie_word_embeddings = settings["tie_word_embeddings"].flag(defaults.tie_word_embeddings);
  config.layers.assign(config.num_hidden_layers, {.scale = static_cast<float>(1 / std::sqrt(config.head_dim))});
  return config;
}

void add_rotary(DecoderConfig& config, const Config& settings, const RotaryDefaults& defaults) {
  const Rotary rotary =
      read_rotary(rotary_parameters(settings), defaults, config.head_dim, config.max_position_embeddings);
  for (LayerAttention& layer : config.layers) layer.rotary = rotary;
}

void add_windows(DecoderConfig& config, const Config& layer_types, int64_t window,
                 FunctionRef<bool(int64_t layer)> slides) {
  constexpr std::pair<std::string_view, bool> kSlides[] = {{kFullLayer, false}, {kSlidingLayer, true}};
  const std::vector<Config> types = layer_types.items();
  if (layer_types.present() && types.size() != config.layers.size()) {
    layer_types.refuse(text("a type for each of the {} layers", config.layers.size()));
  }
  for (int64_t index = 0; index < config.num_hidden_layers; ++index) {
    const bool sliding = types.empty() ? slides(index) : types[index].look_up(types[index].string(), kSlides);
    if (sliding && window == 0) fail("config.json has layers with a sliding window, but no sliding_window in use");
    config.layers[index].window = sliding ? window : 0;
  }
}

bool is_null(const Config& settings, std::string_view key) {
  return std::ranges::any_of(settings.members(),
                             [&](const auto& member) { return member.first == key && !member.second.present(); });
}

int64_t read_window(const Config& settings, int64_t fallback) {
  return is_null(settings, "sliding_window") ? 0 : settings["sliding_window"].size(fallback);
}

double positive(const Config& setting, std::optional<double> fallback) {
  const double value = setting.real(fallback);
  if (!(value > 0)) setting.refuse("a number above zero");
  return value;
}

}  // namespace burnish::models::decoder
