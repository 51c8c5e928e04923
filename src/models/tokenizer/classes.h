#pragma once

// transformers' tokenizer classes. Each sets up its own steps, and takes little but the vocabulary from tokenizer.json.
#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string_view>

#include "formats/sentence_piece.h"

namespace burnish::models {

class TokenizerSettings;

/// The algorithm that a class needs, which also tells the files that it can be built from.
enum class Vocabulary : uint8_t {
  kAny,          ///< A tokenizer.json stands as it is.
  kWordPieces,   ///< vocab.txt
  kBytePairs,    ///< vocab.json and merges.txt
  kPiecePairs,   ///< A SentencePiece model, of byte-pair encoding
  kUnigrams,     ///< A SentencePiece model, of unigrams
  kTranslation,  ///< source.spm and vocab.json
};

/// Empty where a class has no such token.
struct SpecialTokens {
  std::string_view bos, eos, unk, sep, pad, cls, mask;
};

/// SentencePiece's own.
constexpr SpecialTokens kPieceTokens = {.bos = "<s>", .eos = "</s>", .unk = "<unk>"};

struct TokenizerClass {
  using Step = void (*)(const TokenizerSettings& settings, nlohmann::json& document);

  Vocabulary vocabulary = Vocabulary::kAny;
  std::string_view sentence_piece_file;
  SpecialTokens defaults;
  bool mask_takes_space = false;
  bool pads_left = false;
  /// Moves and adds pieces, where the model's ids are not SentencePiece's.
  void (*renumber)(const TokenizerSettings& settings, SentencePieceModel& model) = nullptr;
  /// Sets the normalizer, the pre-tokenizer and the decoder.
  Step set_up = nullptr;
  /// Sets the tokens that go around a text, once the added ones have their ids.
  Step frame = nullptr;
};

/// By its name without "Fast". Any other takes a tokenizer.json as it is.
const TokenizerClass& tokenizer_class(std::string_view name);

/// The name of the class that has no set-up of its own.
constexpr std::string_view kGenericTokenizer = "TokenizersBackend";

}  // namespace burnish::models
