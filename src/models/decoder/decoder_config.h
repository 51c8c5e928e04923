#pragma once

// The settings that all decoders have.
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "models/decoder/rotary.h"
#include "models/module.h"

namespace burnish::models::decoder {

// What `layer_types` lists.
constexpr std::string_view kFullLayer = "full_attention";
constexpr std::string_view kSlidingLayer = "sliding_attention";

/// How one layer attends.
struct LayerAttention {
  float scale = 1;
  /// Each of these is off when zero.
  float softcap = 0;
  int64_t window = 0;
  std::optional<Rotary> rotary;
};

/// Named as in Llama's config.json, and with its defaults.
struct DecoderConfig {
  int64_t vocab_size = 32000;
  int64_t hidden_size = 4096;
  /// As a default, zero means four times `hidden_size`.
  int64_t intermediate_size = 11008;
  int64_t num_hidden_layers = 32;
  int64_t num_attention_heads = 32;
  /// As defaults, zero means one for each query head, and an equal share of `hidden_size`.
  int64_t num_key_value_heads = 0;
  int64_t head_dim = 0;
  int64_t max_position_embeddings = 2048;
  Activation hidden_act = Activation::kSilu;
  float norm_eps = 1e-6F;
  bool tie_word_embeddings = false;
  /// Where the table of words is not `hidden_size` wide.
  std::optional<int64_t> embedding_size;
  /// Off when zero.
  float final_logit_softcapping = 0;
  std::vector<LayerAttention> layers;

  int64_t embedding_width() const { return embedding_size.value_or(hidden_size); }
  int64_t query_width() const { return num_attention_heads * head_dim; }
  int64_t key_width() const { return num_key_value_heads * head_dim; }
  /// How many positions a sequence may have.
  int64_t context_length() const;
};

/// A family's spelling of those settings. An empty one is not a setting there.
struct ConfigKeys {
  std::string_view hidden_size = "hidden_size";
  std::string_view intermediate_size = "intermediate_size";
  std::string_view num_hidden_layers = "num_hidden_layers";
  std::string_view num_attention_heads = "num_attention_heads";
  std::string_view num_key_value_heads = "num_key_value_heads";
  std::string_view head_dim = "head_dim";
  std::string_view max_position_embeddings = "max_position_embeddings";
  std::string_view hidden_act = "hidden_act";
  std::string_view norm_eps = "rms_norm_eps";
};

/// Its layers have the usual scale, and neither a window nor rotary embeddings.
DecoderConfig read_decoder_config(const Config& settings, const DecoderConfig& defaults, const ConfigKeys& keys = {});

/// Gives every layer the config's rotary embeddings.
void add_rotary(DecoderConfig& config, const Config& settings, const RotaryDefaults& defaults);

/// Gives `window` to the layers that `layer_types` marks as sliding, or where it is absent, to those that `slides`.
void add_windows(DecoderConfig& config, const Config& layer_types, int64_t window,
                 FunctionRef<bool(int64_t layer)> slides);

/// For settings that null switches off, and whose absence means a default.
bool is_null(const Config& settings, std::string_view key);
/// sliding_window, or zero for none.
int64_t read_window(const Config& settings, int64_t fallback);

/// Refuses a number that is not above zero.
double positive(const Config& setting, std::optional<double> fallback = std::nullopt);

}  // namespace burnish::models::decoder
