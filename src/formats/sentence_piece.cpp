// The fields' numbers are those of sentencepiece_model.proto.
#include "formats/sentence_piece.h"

#include <algorithm>
#include <string_view>

#include "base/error.h"
#include "base/mapped_file.h"
#include "formats/onnx/decoder.h"

namespace burnish {
namespace {

using onnx::Field;
using onnx::for_each_field;
using Piece = SentencePieceModel::Piece;

enum ModelField : uint8_t { kPieces = 1, kTrainer = 2, kNormalizer = 3 };
enum PieceField : uint8_t { kText = 1, kScore = 2, kKind = 3 };
enum TrainerField : uint8_t { kAlgorithm = 3, kSpaceEndsWord = 24, kByteFallback = 35 };
enum NormalizerField : uint8_t { kCharacterMap = 2, kFirstSpace = 3, kDropSpaces = 4, kMarkSpaces = 5 };
enum Algorithm : uint8_t { kUnigrams = 1, kPairs = 2 };

Piece read_piece(std::string_view message) {
  Piece piece;
  for_each_field(message, [&](const Field& field) {
    if (field.number == kText) piece.text = field.bytes();
    if (field.number == kScore) piece.score = field.real();
    if (field.number == kKind) piece.kind = static_cast<Piece::Kind>(field.integer());
  });
  return piece;
}

void read_trainer(const Field& field, SentencePieceModel& model) {
  if (field.number == kAlgorithm) {
    model.merges_pairs = field.integer() == kPairs;
    if (!model.merges_pairs && field.integer() != kUnigrams) fail("only unigram and BPE models are supported");
  }
  if (field.number == kSpaceEndsWord && field.integer() != 0) fail("treat_whitespace_as_suffix is not supported");
  if (field.number == kByteFallback) model.byte_fallback = field.integer() != 0;
}

void read_normalizer(const Field& field, SentencePieceModel& model) {
  if (field.number == kCharacterMap) model.character_map = field.bytes();
  if (field.number == kFirstSpace) model.adds_first_space = field.integer() != 0;
  if (field.number == kDropSpaces) model.drops_extra_spaces = field.integer() != 0;
  if (field.number == kMarkSpaces && field.integer() == 0) fail("escape_whitespaces = false is not supported");
}

SentencePieceModel read_model(std::string_view contents) {
  if (contents.starts_with("version https://git-lfs")) fail("it is a Git LFS pointer; fetch it with 'git lfs pull'");
  SentencePieceModel model;
  bool is_whole = false;
  for_each_field(contents, [&](const Field& part) {
    if (part.number == kPieces) model.pieces.push_back(read_piece(part.bytes()));
    if (part.number == kTrainer) for_each_field(part.bytes(), [&](const Field& field) { read_trainer(field, model); });
    if (part.number != kNormalizer) return;
    for_each_field(part.bytes(), [&](const Field& field) { read_normalizer(field, model); });
    is_whole = true;
  });
  if (!is_whole || std::ranges::count(model.pieces, Piece::Kind::kUnknown, &Piece::kind) != 1) {
    fail("the file is truncated or damaged");
  }
  return model;
}

}  // namespace

SentencePieceModel read_sentence_piece(const std::filesystem::path& path) {
  const std::string contents = read_file(path);
  return with_context(text("cannot read '{}' as a SentencePiece model", path), [&] { return read_model(contents); });
}

}  // namespace burnish
