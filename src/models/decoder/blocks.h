#pragma once

// The blocks that decoders' layers are made of.
#include <cstdint>

#include "models/decoder/decoder_config.h"

namespace burnish::models::decoder {

/// A layer's attention, from its query [B, S, heads * D], key and value, in that order, to [B, S, heads * D]. It sees
/// to the mask, the window, rotary embeddings and the cache.
using Attend = FunctionRef<ValueId(const Values& projections)>;

/// By the modules q_proj, k_proj and v_proj.
Values project(const Module& attention, const DecoderConfig& config, ValueId x, bool bias);

/// How one module holds several Linears of the same input.
struct Fusion {
  Integers widths;
  bool bias = true;
  /// The outputs come in this many runs, each with an equal share of every Linear.
  int64_t runs = 1;
  /// The weight is [inputs, outputs], as in transformers' Conv1D.
  bool transposed = false;
};

/// A Linear for each width, on lazy parts of the module's tensors. Passes then see every family in one form.
Values split_linears(const Module& fused, ValueId x, const Fusion& fusion);

/// activation(gate) * up
ValueId gated(Builder& b, const DecoderConfig& config, ValueId gate, ValueId up);
/// By the modules gate_proj, up_proj and down_proj.
ValueId gated_mlp(const Module& mlp, const DecoderConfig& config, ValueId x, bool bias = false);

/// Applies `norm`, which works on the last axis, to each head of x [B, S, heads * D].
ValueId for_each_head(Builder& b, const DecoderConfig& config, ValueId x, FunctionRef<ValueId(ValueId heads)> norm);

/// A LayerNorm with no parameters.
ValueId bare_layer_norm(Builder& b, ValueId x, float epsilon);

}  // namespace burnish::models::decoder
