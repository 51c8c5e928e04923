// Llama with a sliding window.
#include "models/decoder/families/llama.h"

namespace burnish::models::decoder {

Decoder mistral(const Config& settings) {
  DecoderConfig config = read_decoder_config(
      settings, {.intermediate_size = 14336, .num_key_value_heads = 8, .max_position_embeddings = 131072});
  add_rotary(config, settings, read_rotary_defaults(settings));
  const int64_t window = read_window(settings, 4096);
  add_windows(config, settings["layer_types"], window, [&](int64_t /*layer*/) { return window > 0; });
  return {.config = config, .layer = LlamaLayer{}, .finish = finish_as_llama};
}

}  // namespace burnish::models::decoder
