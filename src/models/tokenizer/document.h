#pragma once

// tokenizer.json, as transformers would set it up from a folder.
#include <cstdint>
#include <optional>
#include <string>

#include "models/tokenizer/settings.h"

namespace burnish::models {

/// Whether the folder has a tokenizer.json, or the vocabulary files of a class that is built here.
bool can_assemble_tokenizer(const TokenizerSettings& settings);

std::string assemble_tokenizer(const TokenizerSettings& settings);

/// What the tokenizer says of batches.
struct Batching {
  std::optional<int64_t> pad_id;
  bool pad_left = false;
  bool truncate_left = false;
};

/// Costs a fraction of assembling a stored tokenizer.
Batching read_batching(const TokenizerSettings& settings);

/// The sum of each token's hash, seeded with its id. Engine files store it, so it must never change.
uint64_t hash_vocabulary(const TokenizerSettings& settings);

}  // namespace burnish::models
