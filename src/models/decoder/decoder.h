#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "models/decoder/blocks.h"

namespace burnish::models::decoder {

/// Where a checkpoint has things, without the base model's prefix. The defaults are Llama's.
struct Names {
  std::string_view base_prefix = "model";
  /// The module that holds all but the head, under each name that it has had.
  std::vector<std::string> bodies = {""};
  std::vector<std::string> heads = {"lm_head"};
  /// Within the body.
  std::string embedding = "embed_tokens";
  std::string layers = "layers";
  /// Within a layer: what transformers' older releases saved beside the weights.
  std::vector<std::string> buffers = {"self_attn.rotary_emb.inv_freq"};
  /// Modules that checkpoints may hold and no task uses.
  std::vector<std::string> unused;
};

/// All that sets one decoder apart. Its functions are given its own config.
struct Decoder {
  DecoderConfig config;
  Names names;
  /// From the words' embeddings and their positions to the first layer's input. Empty where that is the former.
  std::function<ValueId(const Module& body, const DecoderConfig& config, ValueId words, ValueId positions)> embed;
  std::function<ValueId(const Module& layer, const DecoderConfig& config, ValueId x, Attend attend)> layer;
  /// From the last layer's output to the last hidden state.
  std::function<ValueId(const Module& body, const DecoderConfig& config, ValueId x)> finish;
  /// Whether padding takes up no positions, in a task that has no position_ids.
  bool counts_only_real_tokens = false;
  /// Whether tokens see later ones too, as far as earlier ones. Such a model cannot generate.
  bool bidirectional = false;
};

// Each is defined by a file in families/, and refuses the settings that it does not implement.
Decoder gemma2(const Config& settings);
Decoder gemma3(const Config& settings);
Decoder gemma3_text(const Config& settings);
Decoder gpt2(const Config& settings);
Decoder gpt_neox(const Config& settings);
Decoder llama(const Config& settings);
Decoder mistral(const Config& settings);
Decoder opt(const Config& settings);
Decoder phi3(const Config& settings);
Decoder qwen2(const Config& settings);
Decoder qwen3(const Config& settings);
Decoder stablelm(const Config& settings);

}  // namespace burnish::models::decoder
