#pragma once

// CLIP's text encoder, alone or as a part of CLIP or of a diffusion pipeline.
#include <cstdint>
#include <optional>
#include <string_view>

#include "models/media/layers.h"

namespace burnish::models {

constexpr std::string_view kClipTextPrefix = "text_model";

struct ClipTextConfig {
  EncoderConfig encoder;
  int64_t eos_token_id = 0;
  /// Of CLIPTextModelWithProjection.
  std::optional<int64_t> projection_dim;
  /// Whether each layer's input, and the last one's result, are outputs too.
  bool gives_hidden_states = false;
};

ClipTextConfig read_clip_text_config(const Config& config, bool has_projection);

/// Of both of CLIP's encoders.
PreNormLayer clip_layer(bool causal);

/// Adds the input of that name, whose first axis is `rows`.
ValueId clip_input_ids(Builder& b, const EncoderConfig& config, const std::string& rows);

struct ClipText {
  /// Each layer's input, and the last one's result.
  Values states;
  ValueId last_hidden_state;
  /// Each row's vector at its first end token.
  ValueId pooled;
};

ClipText encode_clip_text(const Module& model, const ClipTextConfig& config, ValueId ids,
                          ValueId mask = ValueId::kNone);

/// transformers' CLIPTextModel or CLIPTextModelWithProjection.
Graph build_clip_text(Weights weights, const ClipTextConfig& config);

}  // namespace burnish::models
