#pragma once

// Normalizers, pre-tokenizers and decoders, as the tokenizers library spells them.
#include <string_view>
#include <vector>

#include "models/tokenizer/reading.h"

namespace burnish::models::steps {

/// What SentencePiece writes for a space.
constexpr const char* kSpaceMark = "\u2581";

inline Document plain(std::string_view type) { return {{"type", type}}; }

/// `role` is "normalizers", "pretokenizers" or "decoders".
inline Document sequence(const char* role, const std::vector<Document>& steps) {
  return {{"type", "Sequence"}, {role, steps}};
}

inline Document replace(std::string_view literal, std::string_view content) {
  return {{"type", "Replace"}, {"pattern", {{"String", literal}}}, {"content", content}};
}

inline Document replace_matches(std::string_view regex, std::string_view content) {
  return {{"type", "Replace"}, {"pattern", {{"Regex", regex}}}, {"content", content}};
}

inline Document isolate_matches(std::string_view regex) {
  return {{"type", "Split"}, {"pattern", {{"Regex", regex}}}, {"behavior", "Isolated"}, {"invert", false}};
}

/// `prepend` says which stretches of text get a mark in front: "always", "first" or "never".
inline Document metaspace(std::string_view prepend, bool split = true) {
  return {{"type", "Metaspace"}, {"replacement", kSpaceMark}, {"prepend_scheme", prepend}, {"split", split}};
}

/// Decodes pieces that have marks for spaces, and may stand for single bytes.
inline Document join_pieces(bool drop_first_space) {
  std::vector<Document> decoders = {replace(kSpaceMark, " "), plain("ByteFallback"), plain("Fuse")};
  if (drop_first_space) decoders.push_back({{"type", "Strip"}, {"content", " "}, {"start", 1}, {"stop", 0}});
  return sequence("decoders", decoders);
}

}  // namespace burnish::models::steps
