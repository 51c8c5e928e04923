// Llama with a sliding window in its later layers. Qwen2 adds biases, and Qwen3 norms on heads.
#include "models/decoder/families/llama.h"

namespace burnish::models::decoder {
namespace {

DecoderConfig configure(const Config& settings, int64_t usual_head_dim) {
  DecoderConfig config = read_decoder_config(settings, {.vocab_size = 151936,
                                                        .intermediate_size = 22016,
                                                        .num_key_value_heads = 32,
                                                        .head_dim = usual_head_dim,
                                                        .max_position_embeddings = 32768});
  add_rotary(config, settings, read_rotary_defaults(settings));
  const int64_t window = settings["use_sliding_window"].flag(false) ? read_window(settings, 4096) : 0;
  const int64_t full_layers = settings["max_window_layers"].index(28);
  add_windows(config, settings["layer_types"], window,
              [&](int64_t layer) { return window > 0 && layer >= full_layers; });
  return config;
}

}  // namespace

Decoder qwen2(const Config& settings) {
  return {.config = configure(settings, 0), .layer = LlamaLayer{.projection_bias = true}, .finish = finish_as_llama};
}

Decoder qwen3(const Config& settings) {
  const bool bias = settings["attention_bias"].flag(false);
  return {.config = configure(settings, 128),
          .layer = LlamaLayer{.projection_bias = bias, .output_bias = bias, .head_norms = true},
          .finish = finish_as_llama};
}

}  // namespace burnish::models::decoder
