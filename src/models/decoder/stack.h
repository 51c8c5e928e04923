#pragma once

// A decoder from its inputs to its last hidden state.
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "models/decoder/decoder.h"

namespace burnish::models::decoder {

/// What a graph takes besides input_ids and attention_mask. Each includes the one before it.
enum class Takes : uint8_t { kNothing, kPositions, kCaches };

struct Decoded {
  ValueId ids;
  ValueId mask;
  ValueId hidden;
  /// The outputs that give the caches back.
  std::vector<std::pair<std::string, ValueId>> presents;
};

/// Adds the graph's inputs, under Optimum's names, and the embeddings and layers.
Decoded decode(const Decoder& decoder, const Module& body, Takes takes);

}  // namespace burnish::models::decoder
