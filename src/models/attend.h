#pragma once

// Attention with its projections, and pictures as the rows that it takes.
#include <cstdint>
#include <string_view>

#include "models/module.h"

namespace burnish::models {

/// The modules of an attention. The defaults are those of diffusers' UNets.
struct AttentionNames {
  std::string_view query = "to_q";
  std::string_view key = "to_k";
  std::string_view value = "to_v";
  std::string_view output = "to_out.0";
};

struct AttentionConfig {
  int64_t heads = 1;
  /// Of the query, key and value; the output always has one.
  bool bias = false;
  bool causal = false;
  AttentionNames names;
};

/// The rows of `x` attend to those of `context`, less any that `mask` hides. The result is as wide as `x`.
ValueId mix_rows(const Module& attention, const AttentionConfig& config, ValueId x, ValueId context,
                 ValueId mask = ValueId::kNone);
/// The same, and then the output's projection.
ValueId attend(const Module& attention, const AttentionConfig& config, ValueId x, ValueId context);

/// [B, C, H, W] as [B, H * W, C].
ValueId pixels_to_rows(Builder& b, ValueId x);

}  // namespace burnish::models
