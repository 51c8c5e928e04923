// Learned positions, norms before or after each block, and a table of words that may be narrower than the layers.
#include "models/decoder/decoder.h"

namespace burnish::models::decoder {
namespace {

// The table of positions begins with rows for padding.
constexpr int64_t kFirstPosition = 2;

ValueId embed(const Module& body, const DecoderConfig& config, ValueId words, ValueId positions) {
  Builder& b = body.builder();
  const int64_t width = config.hidden_size;
  if (config.embedding_width() != width) words = body["project_in"].linear(words, width, /*bias=*/false);
  const ValueId rows = b.op("Add", {positions, b.scalar(kFirstPosition, DType::kInt64)});
  return b.op("Add",
              {words, body["embed_positions"].embedding(rows, config.max_position_embeddings + kFirstPosition, width)});
}

struct OptBlocks {
  bool bias;
  bool norms_have_weights;
  bool norms_come_first;
  bool ends_with_norm;

  ValueId norm(const Module& module, const DecoderConfig& config, ValueId x) const {
    return norms_have_weights ? module.layer_norm(x, config.norm_eps)
                              : bare_layer_norm(module.builder(), x, config.norm_eps);
  }

  ValueId layer(const Module& layer, const DecoderConfig& config, ValueId x, Attend attend) const {
    Builder& b = layer.builder();
    const auto add_block = [&](const char* norm_name, FunctionRef<ValueId(ValueId)> block) {
      x = b.op("Add", {block(norms_come_first ? norm(layer[norm_name], config, x) : x), x});
      if (!norms_come_first) x = norm(layer[norm_name], config, x);
    };
    add_block("self_attn_layer_norm", [&](ValueId inner) {
      inner = attend(project(layer["self_attn"], config, inner, bias));
      return layer["self_attn.out_proj"].linear(inner, config.hidden_size, bias);
    });
    add_block("final_layer_norm", [&](ValueId inner) {
      inner = activate(b, layer["fc1"].linear(inner, config.intermediate_size, bias), config.hidden_act);
      return layer["fc2"].linear(inner, config.hidden_size, bias);
    });
    return x;
  }

  ValueId finish(const Module& body, const DecoderConfig& config, ValueId x) const {
    if (ends_with_norm) x = norm(body["final_layer_norm"], config, x);
    const int64_t width = config.embedding_width();
    return width == config.hidden_size ? x : body["project_out"].linear(x, width, /*bias=*/false);
  }
};

}  // namespace

Decoder opt(const Config& settings) {
  DecoderConfig config = read_decoder_config(settings,
                                             {.vocab_size = 50272,
                                              .hidden_size = 768,
                                              .intermediate_size = 3072,
                                              .num_hidden_layers = 12,
                                              .num_attention_heads = 12,
                                              .hidden_act = Activation::kRelu,
                                              .norm_eps = 1e-5F,
                                              .tie_word_embeddings = true},
                                             {.intermediate_size = "ffn_dim",
                                              .num_key_value_heads = "",
                                              .head_dim = "",
                                              .hidden_act = "activation_function",
                                              .norm_eps = ""});
  config.embedding_size = settings["word_embed_proj_dim"].size(config.hidden_size);
  const bool norms_come_first = settings["do_layer_norm_before"].flag(true);
  const OptBlocks blocks{settings["enable_bias"].flag(true), settings["layer_norm_elementwise_affine"].flag(true),
                         norms_come_first, norms_come_first && !settings["_remove_final_layer_norm"].flag(false)};
  return {.config = config,
          .names = {.bodies = {"decoder"}, .unused = {"decoder.version"}},
          .embed = embed,
          .layer = std::bind_front(&OptBlocks::layer, blocks),
          .finish = std::bind_front(&OptBlocks::finish, blocks),
          .counts_only_real_tokens = true};
}

}  // namespace burnish::models::decoder
