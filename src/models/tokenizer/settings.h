#pragma once

// The small files that transformers builds a tokenizer by, read with its order of precedence.
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "models/config.h"
#include "models/tokenizer/classes.h"

namespace burnish::models {

/// A string that is matched whole, before the text is split.
struct AddedToken {
  std::string content;
  bool single_word = false;
  bool lstrip = false;
  bool rstrip = false;
  bool normalized = false;
  bool special = true;
};

class TokenizerSettings {
 public:
  explicit TokenizerSettings(std::filesystem::path folder);

  const std::filesystem::path& folder() const { return folder_; }
  const std::string& class_name() const { return class_name_; }
  const TokenizerClass& type() const { return tokenizer_class(class_name_); }
  /// The same settings, for the class that takes a tokenizer.json as it is.
  TokenizerSettings as_generic() const;
  /// Whether the tokenizer comes from a tokenizer.json, and not from vocabulary files.
  bool is_stored() const;
  /// A setting in tokenizer_config.json.
  Config operator[](std::string_view key) const { return config_[key]; }

  /// `role` is a key such as "pad_token".
  std::optional<AddedToken> special_token(std::string_view role) const;
  std::string required_token(std::string_view role) const;

  /// Each once, in the order that gives ids to those outside the vocabulary. `stored` are those of tokenizer.json or
  /// of the SentencePiece model, by id.
  std::vector<AddedToken> added_tokens(const std::map<int64_t, AddedToken>& stored) const;

 private:
  Config named(std::string_view role) const { return special_map_[role].otherwise(config_[role]); }
  std::vector<AddedToken> unnamed_special_tokens() const;
  std::map<int64_t, AddedToken> numbered_tokens(const std::map<int64_t, AddedToken>& stored) const;

  std::filesystem::path folder_;
  Config config_;
  Config special_map_;
  std::string class_name_;
};

}  // namespace burnish::models
