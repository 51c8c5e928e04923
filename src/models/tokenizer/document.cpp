#include "models/tokenizer/document.h"

#include <algorithm>
#include <map>

#include "base/folder.h"
#include "base/hash.h"
#include "models/tokenizer/pieces.h"
#include "models/tokenizer/reading.h"

namespace burnish::models {
namespace {

using enum Vocabulary;

bool has_vocabulary_files(const TokenizerSettings& settings) {
  const auto has = [&](std::string_view name) { return !name.empty() && is_file(settings.folder() / name); };
  switch (settings.type().vocabulary) {
    case kWordPieces: return has("vocab.txt");
    case kBytePairs: return has("vocab.json") && has("merges.txt");
    case kTranslation: return has("vocab.json") && has("source.spm") && !settings["separate_vocabs"].truthy();
    default: return has(settings.type().sentence_piece_file);
  }
}

Document read_pieces(const TokenizerSettings& settings) {
  const TokenizerClass& type = settings.type();
  const std::filesystem::path path = settings.folder() / type.sentence_piece_file;
  SentencePieceModel model = read_sentence_piece(path);
  if (type.vocabulary != kAny) model.merges_pairs = type.vocabulary == kPiecePairs;
  if (type.renumber != nullptr) type.renumber(settings, model);
  Document document = convert_pieces(model, settings["legacy"].flag(true));
  // Such a class replaces the step that keeps the user's pieces whole.
  for (size_t id = 0; type.vocabulary == kPiecePairs && id < model.pieces.size(); ++id) {
    if (model.pieces[id].kind != SentencePieceModel::Piece::Kind::kUserDefined) continue;
    document["added_tokens"].push_back({{"id", id}, {"content", model.pieces[id].text}});
  }
  return document;
}

Document read_vocabulary_files(const TokenizerSettings& settings) {
  if (!has_vocabulary_files(settings)) {
    if (settings["separate_vocabs"].truthy()) settings["separate_vocabs"].refuse();
    fail("'{}' has no tokenizer.json, nor vocabulary files that Burnish can build {} from", settings.folder(),
         settings.class_name() == kGenericTokenizer ? "one" : text("a {}", settings.class_name()));
  }
  switch (settings.type().vocabulary) {
    case kWordPieces: return {{"model", read_word_pieces(settings.folder(), settings.required_token("unk_token"))}};
    case kBytePairs: return {{"model", read_byte_pairs(settings.folder())}};
    case kTranslation: return convert_translation_pieces(settings.folder());
    default: return read_pieces(settings);
  }
}

// A class cannot use another algorithm's vocabulary, so such a file stands as it is.
bool suits(const Document& document, Vocabulary wanted) {
  const Document& model = document.at("model");
  if (model.at("vocab").is_array()) return wanted == kUnigrams;
  if (!model.contains("merges")) return wanted == kWordPieces;
  const auto is_of_bytes = [&](const char* step) {
    return document.value(step, Document()).dump().contains("ByteLevel");
  };
  return wanted == kBytePairs || (wanted == kPiecePairs && !is_of_bytes("pre_tokenizer") && !is_of_bytes("decoder"));
}

void set_added_tokens(const TokenizerSettings& settings, Document& document) {
  std::map<int64_t, AddedToken> stored;
  for (const Document& token : document["added_tokens"]) {
    stored[token.at("id").get<int64_t>()] = {token.at("content").get<std::string>(), token.value("single_word", false),
                                             token.value("lstrip", false),           token.value("rstrip", false),
                                             token.value("normalized", false),       token.value("special", false)};
  }
  const Document& vocabulary = document["model"]["vocab"];
  int64_t next_id = std::ssize(vocabulary);
  Document& list = document["added_tokens"] = Document::array();
  for (const AddedToken& token : settings.added_tokens(stored)) {
    const std::optional<int64_t> known = find_id(vocabulary, token.content);
    list.push_back({{"id", known ? *known : next_id++},
                    {"content", token.content},
                    {"single_word", token.single_word},
                    {"lstrip", token.lstrip},
                    {"rstrip", token.rstrip},
                    {"normalized", token.normalized},
                    {"special", token.special}});
  }
}

Document set_up(const TokenizerSettings& settings, Document document) {
  const TokenizerClass& type = settings.type();
  if (type.set_up != nullptr) type.set_up(settings, document);
  set_added_tokens(settings, document);
  if (type.frame != nullptr) type.frame(settings, document);
  return document;
}

Document assemble(const TokenizerSettings& settings) {
  if (!settings.is_stored()) {
    Document document = read_vocabulary_files(settings);
    document.update({{"version", "1.0"}, {"truncation", nullptr}, {"padding", nullptr}});
    return set_up(settings, std::move(document));
  }
  Document document = read_document(settings.folder() / "tokenizer.json");
  const bool suited = suits(document, settings.type().vocabulary);
  return set_up(suited ? settings : settings.as_generic(), std::move(document));
}

Batching batching_of(const TokenizerSettings& settings, const Document& document) {
  const auto on_left = [&](const char* setting, const char* section, bool usually) {
    constexpr std::pair<std::string_view, bool> kSides[] = {{"left", true}, {"right", false}};
    if (const Config side = settings[setting]; side.present()) return side.look_up(side.string(), kSides);
    const Document stored = document.value(section, Document());
    return stored.is_object() ? stored.value("direction", "") == "Left" : usually;
  };
  const std::optional<AddedToken> pad = settings.special_token("pad_token");
  return {.pad_id = pad ? find_added_id(document, pad->content) : std::nullopt,
          .pad_left = on_left("padding_side", "padding", settings.type().pads_left),
          .truncate_left = on_left("truncation_side", "truncation", false)};
}

}  // namespace

bool can_assemble_tokenizer(const TokenizerSettings& settings) {
  return settings.is_stored() || has_vocabulary_files(settings);
}

std::string assemble_tokenizer(const TokenizerSettings& settings) {
  if (settings["split_special_tokens"].truthy()) settings["split_special_tokens"].refuse();
  return reading(settings.folder() / "tokenizer.json", [&] { return assemble(settings).dump(); });
}

uint64_t hash_vocabulary(const TokenizerSettings& settings) {
  return reading(settings.folder() / "tokenizer.json", [&] {
    const Document document = assemble(settings);
    const Document& vocabulary = document.at("model").at("vocab");
    uint64_t sum = 0;
    uint64_t place = 0;
    for (const auto& [key, entry] : vocabulary.items()) {
      sum += vocabulary.is_array() ? hash_text(entry.at(0).get_ref<const std::string&>(), place++)
                                   : hash_text(key, entry.get<uint64_t>());
    }
    return sum;
  });
}

Batching read_batching(const TokenizerSettings& settings) {
  const std::filesystem::path stored = settings.folder() / "tokenizer.json";
  const auto without_model = [](int depth, Document::parse_event_t event, const Document& parsed) {
    return depth != 1 || event != Document::parse_event_t::key || parsed != "model";
  };
  return reading(stored, [&] {
    if (settings.is_stored()) return batching_of(settings, read_document(stored, without_model));
    return batching_of(settings, can_assemble_tokenizer(settings) ? assemble(settings) : Document::object());
  });
}

}  // namespace burnish::models
