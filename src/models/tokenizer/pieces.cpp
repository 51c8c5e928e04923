#include "models/tokenizer/pieces.h"

#include <algorithm>
#include <cctype>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "models/tokenizer/steps.h"

namespace burnish::models {
namespace {

using namespace steps;
using Piece = SentencePieceModel::Piece;
using enum Piece::Kind;

std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string encoded;
  for (size_t at = 0; at < bytes.size(); at += 3) {
    const size_t count = std::min<size_t>(3, bytes.size() - at);
    uint32_t bits = 0;
    for (size_t i = 0; i < count; ++i) bits |= static_cast<uint8_t>(bytes[at + i]) << (16 - 8 * i);
    for (size_t i = 0; i < 4; ++i) encoded += i <= count ? kDigits[(bits >> (18 - 6 * i)) & 63] : '=';
  }
  return encoded;
}

bool is_text(const Piece& piece) { return piece.kind == kNormal || piece.kind == kUserDefined; }

// SentencePiece joins the two neighbours that spell the piece of the highest score, and the leftmost of equals, which
// grows a piece from its left.
Document merges_of(const std::vector<Piece>& pieces) {
  std::unordered_set<std::string_view> known;
  for (const Piece& piece : pieces) {
    if (is_text(piece)) known.insert(piece.text);
  }
  std::vector<std::pair<const Piece*, int64_t>> cuts;
  for (const Piece& piece : pieces) {
    const std::string_view whole = piece.text;
    for (size_t at = 1; is_text(piece) && at < whole.size(); ++at) {
      if (known.contains(whole.substr(0, at)) && known.contains(whole.substr(at))) cuts.emplace_back(&piece, at);
    }
  }
  std::ranges::sort(cuts, {}, [](const auto& cut) { return std::tuple(-cut.first->score, -cut.second, cut.first); });
  Document merges = Document::array();
  for (const auto& [piece, at] : cuts) {
    merges.push_back(Document::array({piece->text.substr(0, at), piece->text.substr(at)}));
  }
  return merges;
}

Document model_of(const SentencePieceModel& model) {
  const auto unknown = std::ranges::find(model.pieces, kUnknown, &Piece::kind);
  Document result = {{"byte_fallback", model.byte_fallback}};
  Document& vocabulary = result["vocab"];
  if (model.merges_pairs) {
    for (size_t id = 0; id < model.pieces.size(); ++id) vocabulary[model.pieces[id].text] = id;
    result.update({{"type", "BPE"}, {"unk_token", unknown->text}, {"fuse_unk", true}});
    result["merges"] = merges_of(model.pieces);
  } else {
    for (const Piece& piece : model.pieces) vocabulary.push_back(Document::array({piece.text, piece.score}));
    result.update({{"type", "Unigram"}, {"unk_id", unknown - model.pieces.begin()}});
  }
  return result;
}

Document normalizer_of(const SentencePieceModel& model, bool prepend) {
  std::vector<Document> rules;
  if (!model.character_map.empty()) {
    rules.push_back({{"type", "Precompiled"}, {"precompiled_charsmap", base64(model.character_map)}});
  }
  if (model.drops_extra_spaces) rules.push_back(replace_matches(R"(\A +| +\z| (?= ))", ""));
  if (prepend) rules.push_back({{"type", "Prepend"}, {"prepend", kSpaceMark}});
  rules.push_back(replace(" ", kSpaceMark));
  return sequence("normalizers", rules);
}

// Matches the longest of the pieces that are never cut or joined. Empty when there are none.
std::string user_pieces_pattern(const std::vector<Piece>& pieces) {
  std::vector<std::string_view> texts;
  for (const Piece& piece : pieces) {
    if (piece.kind == kUserDefined) texts.push_back(piece.text);
  }
  std::ranges::sort(texts, std::greater());
  std::string pattern;
  for (const std::string_view each : texts) {
    if (!pattern.empty()) pattern += '|';
    for (const char c : each) {
      if (std::ispunct(static_cast<unsigned char>(c)) != 0) pattern += '\\';
      pattern += c;
    }
  }
  return pattern;
}

bool is_one_character(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xC0) != 0x80; }) == 1;
}

// The pieces of vocab.json by id, with their scores in `source`. One that only the target language has must be decoded
// and never chosen, so it gets a space in front, which no normalized text has. A single character needs none, as Marian
// too looks up what the source's model does not know.
std::vector<Piece> renumbered(const std::vector<Piece>& source, const Document& vocabulary) {
  std::unordered_map<std::string_view, const Piece*> by_text;
  for (const Piece& piece : source) by_text[piece.text] = &piece;
  const float least = std::ranges::min(source, {}, &Piece::score).score;
  std::vector<Piece> pieces;
  for (const auto& [spelling, number] : vocabulary.items()) {
    const auto id = number.get<size_t>();
    if (id >= 2 * vocabulary.size()) fail("the id of '{}' is far past the size of the vocabulary", spelling);
    while (pieces.size() <= id) pieces.push_back({text("  {}", pieces.size()), least, kUnused});
    if (const auto found = by_text.find(spelling); found != by_text.end()) {
      pieces[id] = *found->second;
    } else if (spelling == "<pad>" || spelling == "</s>" || (spelling.starts_with(">>") && spelling.ends_with("<<"))) {
      pieces[id] = {spelling, least, kControl};
    } else {
      pieces[id] = {is_one_character(spelling) ? spelling : ' ' + spelling, least, kUnused};
    }
  }
  if (std::ranges::count(pieces, kUnknown, &Piece::kind) == 0) fail("it lacks the token for unknown text");
  return pieces;
}

}  // namespace

Document convert_pieces(const SentencePieceModel& model, bool space_after_tokens) {
  Document document = {{"normalizer", normalizer_of(model, model.adds_first_space && space_after_tokens)},
                       {"decoder", join_pieces(model.adds_first_space)},
                       {"model", model_of(model)}};
  std::vector<Document> cutters;
  if (model.adds_first_space && !space_after_tokens) cutters.push_back(metaspace("first", /*split=*/false));
  if (const std::string pattern = user_pieces_pattern(model.pieces); !pattern.empty()) {
    cutters.push_back(isolate_matches(pattern));
    if (model.merges_pairs) document["model"]["ignore_merges"] = true;
  }
  document["pre_tokenizer"] = cutters.empty() ? Document() : sequence("pretokenizers", cutters);
  for (size_t id = 0; id < model.pieces.size(); ++id) {
    const Piece& piece = model.pieces[id];
    if (piece.kind != kControl && piece.kind != kUnknown) continue;
    document["added_tokens"].push_back({{"id", id}, {"content", piece.text}, {"special", true}});
  }
  return document;
}

Document convert_translation_pieces(const std::filesystem::path& folder) {
  SentencePieceModel model = read_sentence_piece(folder / "source.spm");
  const std::filesystem::path path = folder / "vocab.json";
  const Document vocabulary = read_document(path);
  model.pieces = reading(
      path, [&] { return with_context(text("'{}'", path), [&] { return renumbered(model.pieces, vocabulary); }); });
  Document document = convert_pieces(model, /*space_after_tokens=*/true);
  // A language's code, such as >>fr<<, is shown in decoded text.
  for (Document& token : document["added_tokens"]) {
    token["special"] = !token["content"].get<std::string>().starts_with(">>");
  }
  Document& decoders = document["decoder"]["decoders"];
  decoders.insert(decoders.begin(), replace(" ", ""));
  return document;
}

}  // namespace burnish::models
