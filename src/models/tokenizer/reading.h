#pragma once

// What the sources that put a tokenizer.json together share.
#include <cstdint>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"

namespace burnish::models {

/// Not Json, whose ordered objects would take quadratic time to read a vocabulary.
using Document = nlohmann::json;

/// Reports the library's complaints, which here are about a file's contents, as Errors.
template <class Work>
auto reading(const std::filesystem::path& path, const Work& work) {
  try {
    return work();
  } catch (const Document::exception& error) {
    const std::string_view message = error.what();
    fail("'{}' is malformed: {}", path, message.substr(message.find("] ") + 2));
  }
}

Document read_document(const std::filesystem::path& path, const Document::parser_callback_t& filter = nullptr);

/// The `model` of a tokenizer.json, with only its vocabulary, from vocab.txt.
Document read_word_pieces(const std::filesystem::path& folder, const std::string& unknown);
/// The same with merges, from vocab.json and merges.txt.
Document read_byte_pairs(const std::filesystem::path& folder);

/// In a model's `vocab`, and among a document's added tokens.
std::optional<int64_t> find_id(const Document& vocabulary, const std::string& token);
std::optional<int64_t> find_added_id(const Document& document, const std::string& content);

}  // namespace burnish::models
