#pragma once

#include "models/decoder/decoder.h"

namespace burnish::models::decoder {

/// The ways in which relatives change Llama's layer.
struct LlamaLayer {
  bool projection_bias = false;
  bool output_bias = false;
  bool mlp_bias = false;
  /// An RMSNorm on each head of the query and the key.
  bool head_norms = false;

  ValueId operator()(const Module& layer, const DecoderConfig& config, ValueId x, Attend attend) const;
};

/// The RMSNorm that follows Llama's layers.
ValueId finish_as_llama(const Module& body, const DecoderConfig& config, ValueId x);

}  // namespace burnish::models::decoder
