#pragma once

// How text becomes a model's inputs, and how its outputs are read. These need only a folder's side files, so they
// serve a checkpoint and a folder that Burnish wrote alike.
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace burnish {

struct TextSettings {
  /// In tokens, special ones included. Never past the position table.
  int64_t max_length = 0;
  /// sentence-transformers lower-cases the text, whatever the tokenizer itself does.
  bool lower_case = false;
  int64_t pad_id = 0;
  bool pad_left = false;
  bool truncate_left = false;

  std::map<std::string, std::string> prompts;
  /// Empty for none.
  std::string default_prompt_name;
  /// False when pooling leaves out the prompt's tokens: see `build_pooling`.
  bool include_prompt = true;
  std::optional<int64_t> truncate_dim;

  /// What a cross-encoder applies to its logits: a class of torch.nn, such as "Sigmoid" or "Identity".
  std::string activation;
  /// One for each logit of a classifier.
  std::vector<std::string> labels;
};

TextSettings text_settings(const std::filesystem::path& folder);

/// Whether the folder has a tokenizer.json, or the vocabulary files to build one from.
bool has_tokenizer(const std::filesystem::path& folder);

/// Tells one tokenizer's vocabulary from another's, whichever files hold it. Empty when the folder has no tokenizer.
std::string vocabulary_fingerprint(const std::filesystem::path& folder);

/// The contents of a tokenizer.json that gives transformers' ids. It may carry padding and truncation settings, which
/// transformers ignores. Fails when the folder has no tokenizer.
std::string tokenizer_json(const std::filesystem::path& folder);

}  // namespace burnish
