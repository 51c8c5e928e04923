#pragma once

// A SentencePiece model as a tokenizer.json that cuts text as the sentencepiece library does.
#include <filesystem>

#include "formats/sentence_piece.h"
#include "models/tokenizer/reading.h"

namespace burnish::models {

/// Its added tokens are the control pieces. Only with `space_after_tokens` does the text after one get a first space.
Document convert_pieces(const SentencePieceModel& model, bool space_after_tokens);

/// Marian's tokenizer: it cuts by source.spm, and takes its ids from a vocab.json that has both languages' pieces.
Document convert_translation_pieces(const std::filesystem::path& folder);

}  // namespace burnish::models
