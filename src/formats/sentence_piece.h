#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace burnish {

/// What a SentencePiece model file says of how text is cut.
struct SentencePieceModel {
  struct Piece {
    /// With the file's own numbers.
    enum class Kind : uint8_t { kNormal = 1, kUnknown, kControl, kUserDefined, kUnused, kByte };

    std::string text;
    float score = 0;
    Kind kind = Kind::kNormal;
  };

  /// By id.
  std::vector<Piece> pieces;
  /// Byte-pair encoding, and not unigrams.
  bool merges_pairs = false;
  bool byte_fallback = false;
  /// The normalization rules, compiled. Empty for none.
  std::string character_map;
  bool adds_first_space = true;
  bool drops_extra_spaces = true;
};

/// Fails on a model of words or of characters, and on one that does not mark a word's start.
SentencePieceModel read_sentence_piece(const std::filesystem::path& path);

}  // namespace burnish
