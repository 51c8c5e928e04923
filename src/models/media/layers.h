#pragma once

// The transformer layers of models of images and sound, which normalize before each branch.
#include <string_view>

#include "models/attend.h"
#include "models/encoder.h"

namespace burnish::models {

/// As `read_encoder_config`, and refuses heads that do not share the width evenly.
EncoderConfig read_layer_config(const Config& config, const EncoderConfig& defaults,
                                std::string_view default_activation = "gelu");

/// The modules of one layer, and what sets it apart. The defaults are ViT's.
struct PreNormLayer {
  AttentionNames attention = {"attention.attention.query", "attention.attention.key", "attention.attention.value",
                              "attention.output.dense"};
  std::string_view attention_norm = "layernorm_before";
  std::string_view mlp_norm = "layernorm_after";
  std::string_view expand = "intermediate.dense";
  std::string_view contract = "output.dense";
  /// Tensors that scale each branch's channels, or empty.
  std::string_view attention_scale;
  std::string_view mlp_scale;
  bool qkv_bias = true;
  bool causal = false;
  /// `expand` is twice as wide, and its first half, activated, multiplies the second.
  bool gated = false;
};

/// Gives `x` and then each layer's result.
Values pre_norm_layers(const Module& layers, const EncoderConfig& config, const PreNormLayer& plan, ValueId x,
                       ValueId mask = ValueId::kNone);

/// `weight` with each index of its first axis multiplied by one of `factors`.
ValueId scaled_rows(Builder& b, const Weight& weight, ConstantPtr factors);

/// From `first` up to `end` along an axis.
ValueId slice(Builder& b, ValueId x, int64_t axis, int64_t first, int64_t end);

}  // namespace burnish::models
