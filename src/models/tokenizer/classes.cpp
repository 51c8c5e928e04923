#include "models/tokenizer/classes.h"

#include <algorithm>
#include <utility>

#include "models/tokenizer/settings.h"
#include "models/tokenizer/steps.h"

namespace burnish::models {
namespace {

using namespace steps;
using enum Vocabulary;
using Piece = SentencePieceModel::Piece;

void set_up_word_pieces(const TokenizerSettings& settings, Document& document) {
  const Config strip_accents = settings["strip_accents"];
  document["normalizer"] = {{"type", "BertNormalizer"},
                            {"clean_text", true},
                            {"handle_chinese_chars", settings["tokenize_chinese_chars"].flag(true)},
                            {"strip_accents", strip_accents.present() ? Document(strip_accents.flag()) : Document()},
                            {"lowercase", settings["do_lower_case"].flag(true)}};
  document["pre_tokenizer"] = {{"type", "BertPreTokenizer"}};
  document["decoder"] = {{"type", "WordPiece"}, {"prefix", "##"}, {"cleanup", true}};
  document["model"].update({{"type", "WordPiece"},
                            {"unk_token", settings.required_token("unk_token")},
                            {"continuing_subword_prefix", "##"},
                            {"max_input_chars_per_word", 100}});
}

void set_up_byte_pairs(const TokenizerSettings& settings, Document& document) {
  document["normalizer"] = nullptr;
  document["pre_tokenizer"] = document["decoder"] = {{"type", "ByteLevel"},
                                                     {"add_prefix_space", settings["add_prefix_space"].flag(false)},
                                                     {"trim_offsets", true},
                                                     {"use_regex", true}};
  document["model"].update({{"type", "BPE"},
                            {"dropout", nullptr},
                            {"unk_token", nullptr},
                            {"continuing_subword_prefix", ""},
                            {"end_of_word_suffix", ""},
                            {"fuse_unk", false},
                            {"byte_fallback", false},
                            {"ignore_merges", false}});
}

void set_up_neox(const TokenizerSettings& settings, Document& document) {
  set_up_byte_pairs(settings, document);
  document["normalizer"] = plain("NFC");
}

void set_up_qwen(const TokenizerSettings& settings, Document& document) {
  constexpr const char* kWord = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})"
                                R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
  set_up_neox(settings, document);
  Document& cutter = document["pre_tokenizer"];
  cutter["use_regex"] = false;
  cutter = sequence("pretokenizers", {isolate_matches(kWord), cutter});
}

// CLIP's byte pairs are of lower-cased words, with no spaces and a mark on the end of each.
void set_up_clip(const TokenizerSettings& settings, Document& document) {
  constexpr const char* kWord =
      R"(<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+)";
  set_up_byte_pairs(settings, document);
  document["normalizer"] = sequence("normalizers", {plain("NFC"), replace_matches(R"(\s+)", " "), plain("Lowercase")});
  const Document words = {
      {"type", "Split"}, {"pattern", {{"Regex", kWord}}}, {"behavior", "Removed"}, {"invert", true}};
  Document& cutter = document["pre_tokenizer"];
  cutter["add_prefix_space"] = false;
  cutter = sequence("pretokenizers", {words, cutter});
  document["model"].update({{"unk_token", settings.required_token("unk_token")}, {"end_of_word_suffix", "</w>"}});
}

void fall_back_on_bytes(Document& document) {
  document["model"].update(
      {{"dropout", nullptr}, {"fuse_unk", true}, {"byte_fallback", true}, {"ignore_merges", false}});
}

void set_up_llama(const TokenizerSettings& settings, Document& document) {
  const bool prefixed = settings["add_prefix_space"].flag(true);
  const char* prepend = settings["legacy"].flag(false) ? "always" : "first";
  document["normalizer"] = nullptr;
  document["pre_tokenizer"] = metaspace(prefixed ? prepend : "never", /*split=*/false);
  document["decoder"] = join_pieces(prefixed);
  fall_back_on_bytes(document);
}

void set_up_gemma(const TokenizerSettings& /*settings*/, Document& document) {
  document["normalizer"] = replace(" ", kSpaceMark);
  document["pre_tokenizer"] = nullptr;
  document["decoder"] = join_pieces(/*drop_first_space=*/false);
  fall_back_on_bytes(document);
}

// Of the stored normalizers, only SentencePiece's own rules are kept.
void set_up_unigrams(Document& document, int64_t unknown_id, bool prefixed) {
  const Document stored = std::exchange(document["normalizer"], nullptr);
  for (const Document& step : stored.contains("normalizers") ? stored["normalizers"] : Document::array({stored})) {
    if (step.contains("precompiled_charsmap")) document["normalizer"] = step;
  }
  document["decoder"] = metaspace(prefixed ? "always" : "never");
  document["pre_tokenizer"] = sequence("pretokenizers", {plain("WhitespaceSplit"), document["decoder"]});
  document["model"].update({{"type", "Unigram"}, {"unk_id", unknown_id}, {"byte_fallback", false}});
}

void set_up_xlm_roberta(const TokenizerSettings& settings, Document& document) {
  set_up_unigrams(document, 3, settings["add_prefix_space"].flag(true));
}

void set_up_t5(const TokenizerSettings& /*settings*/, Document& document) { set_up_unigrams(document, 2, true); }

void set_up_albert(const TokenizerSettings& settings, Document& document) {
  set_up_unigrams(document, 1, settings["add_prefix_space"].flag(true));
  std::vector<Document> rules = {replace("``", "\""), replace("''", "\"")};
  if (!settings["keep_accents"].flag(false)) rules.insert(rules.end(), {plain("NFKD"), plain("StripAccents")});
  if (settings["do_lower_case"].flag(true)) rules.push_back(plain("Lowercase"));
  if (!document["normalizer"].is_null()) rules.push_back(document["normalizer"]);
  document["normalizer"] = sequence("normalizers", rules);
}

void set_up_deberta(const TokenizerSettings& settings, Document& document) {
  set_up_unigrams(document, find_id(document["model"]["vocab"], settings.required_token("unk_token")).value_or(1),
                  true);
  const Document trim = {{"type", "Strip"}, {"strip_left", false}, {"strip_right", true}};
  std::vector<Document> rules = {document["normalizer"], trim, replace_matches(" {2,}", " ")};
  if (rules.front().is_null()) rules = {replace_matches(R"(\s{2,}|[\n\r\t])", " "), plain("NFC"), trim};
  if (settings["do_lower_case"].flag(false)) rules.insert(rules.begin(), plain("Lowercase"));
  document["normalizer"] = sequence("normalizers", rules);
  document["pre_tokenizer"] = document["decoder"] =
      metaspace(settings["add_prefix_space"].flag(true) ? "always" : "first");
  if (settings["split_by_punct"].flag(false)) {
    const Document punctuation = {{"type", "Punctuation"}, {"behavior", "Isolated"}};
    document["pre_tokenizer"] = sequence("pretokenizers", {punctuation, document["decoder"]});
  }
}

// fairseq's four special tokens take the place of SentencePiece's three.
void renumber_for_fairseq(const TokenizerSettings& settings, SentencePieceModel& model) {
  const auto control = [&](const char* role) { return Piece{settings.required_token(role), 0, Piece::Kind::kControl}; };
  std::vector<Piece>& pieces = model.pieces;
  pieces.erase(pieces.begin(), pieces.begin() + std::min<int64_t>(3, std::ssize(pieces)));
  pieces.insert(pieces.begin(),
                {control("bos_token"), control("pad_token"), control("eos_token"), control("unk_token")});
  pieces[3].kind = Piece::Kind::kUnknown;
  pieces.push_back(control("mask_token"));
}

void add_sentinels(const TokenizerSettings& settings, SentencePieceModel& model) {
  constexpr int64_t kMostSentinels = 100'000;
  const int64_t count = settings["extra_ids"].index(100);
  if (count > kMostSentinels) settings["extra_ids"].refuse();
  for (int64_t i = count - 1; i >= 0; --i) model.pieces.push_back({text("<extra_id_{}>", i), 0, Piece::Kind::kControl});
}

void set_markers(const TokenizerSettings& settings, Document& document, const char* type, const char* first,
                 const char* last) {
  const auto marker = [&](std::string_view role) {
    const std::string token = settings.required_token(role);
    return Document::array({token, *find_added_id(document, token)});
  };
  document["post_processor"] = {{"type", type}, {"cls", marker(first)}, {"sep", marker(last)}};
}

// "cls A sep B sep", with B of type one.
void frame_as_bert(const TokenizerSettings& settings, Document& document) {
  set_markers(settings, document, "BertProcessing", "cls_token", "sep_token");
}

// "first A last last B last"
template <bool by_ends>
void frame_as_roberta(const TokenizerSettings& settings, Document& document) {
  set_markers(settings, document, "RobertaProcessing", by_ends ? "bos_token" : "cls_token",
              by_ends ? "eos_token" : "sep_token");
  document["post_processor"].update({{"trim_offsets", settings["trim_offsets"].flag(true)},
                                     {"add_prefix_space", settings["add_prefix_space"].flag(false)}});
}

using Words = std::vector<std::string>;

// Each word is "A" or "B" for a text, or an added token. Those past the ones of `single` have the type `second_type`.
void set_template(Document& document, const Words& single, const Words& pair, int second_type) {
  Document tokens = Document::object();
  const auto spelled = [&](const Words& words) {
    Document list = Document::array();
    for (const std::string& word : words) {
      const bool is_text = word == "A" || word == "B";
      const int type = word == "B" || list.size() >= single.size() ? second_type : 0;
      list.push_back({{is_text ? "Sequence" : "SpecialToken", {{"id", word}, {"type_id", type}}}});
      if (is_text) continue;
      tokens[word] = {{"id", word},
                      {"ids", Document::array({*find_added_id(document, word)})},
                      {"tokens", Document::array({word})}};
    }
    return list;
  };
  Document processor = {{"type", "TemplateProcessing"}, {"single", spelled(single)}, {"pair", spelled(pair)}};
  processor["special_tokens"] = std::move(tokens);
  document["post_processor"] = std::move(processor);
}

// A stored tokenizer.json overrules add_bos_token and add_eos_token.
void frame_as_asked(const TokenizerSettings& settings, Document& document) {
  if (settings.is_stored()) return;
  const auto asked = [&](const char* setting, const char* role) {
    return settings[setting].flag(false) && settings.special_token(role);
  };
  Words single = {"A"};
  if (asked("add_bos_token", "bos_token")) single.insert(single.begin(), settings.required_token("bos_token"));
  if (asked("add_eos_token", "eos_token")) single.push_back(settings.required_token("eos_token"));
  Words pair = single;
  for (const std::string& word : single) pair.push_back(word == "A" ? "B" : word);
  set_template(document, single, pair, 1);
}

void frame_as_neox(const TokenizerSettings& settings, Document& document) {
  document["post_processor"] = nullptr;
  frame_as_asked(settings, document);
}

void frame_as_t5(const TokenizerSettings& settings, Document& document) {
  const std::string end = settings.required_token("eos_token");
  set_template(document, {"A", end}, {"A", end, "B", end}, 0);
}

void frame_as_marian(const TokenizerSettings& settings, Document& document) {
  const std::string end = settings.required_token("eos_token");
  set_template(document, {"A", end}, {"A", "B", end}, 0);
}

// A language and a task are not part of this: generation takes them from generation_config.json.
void frame_as_whisper(const TokenizerSettings& settings, Document& document) {
  if (settings.is_stored()) return;
  Words single = {"<|startoftranscript|>", "<|notimestamps|>"};
  if (settings["predict_timestamps"].flag(false)) single.pop_back();
  std::erase_if(single, [&](const std::string& token) { return !find_added_id(document, token); });
  single.insert(single.end(), {"A", settings.required_token("eos_token")});
  Words pair = single;
  pair.insert(pair.end() - 1, "B");
  set_template(document, single, pair, 1);
}

constexpr std::string_view kEnd = "<|endoftext|>";
constexpr SpecialTokens kFairseqTokens = {"<s>", "</s>", "<unk>", "</s>", "<pad>", "<s>", "<mask>"};
constexpr SpecialTokens kT5Tokens = {.eos = "</s>", .unk = "<unk>", .pad = "<pad>"};

constexpr TokenizerClass kBert = {
    .vocabulary = kWordPieces,
    .defaults = {.unk = "[UNK]", .sep = "[SEP]", .pad = "[PAD]", .cls = "[CLS]", .mask = "[MASK]"},
    .set_up = set_up_word_pieces,
    .frame = frame_as_bert};
constexpr TokenizerClass kRoberta = {.vocabulary = kBytePairs,
                                     .defaults = kFairseqTokens,
                                     .set_up = set_up_byte_pairs,
                                     .frame = frame_as_roberta<false>};
constexpr TokenizerClass kT5 = {.vocabulary = kUnigrams,
                                .sentence_piece_file = "spiece.model",
                                .defaults = kT5Tokens,
                                .renumber = add_sentinels,
                                .set_up = set_up_t5,
                                .frame = frame_as_t5};
constexpr TokenizerClass kUnknownClass;

constexpr std::pair<std::string_view, TokenizerClass> kClasses[] = {
    {"BertTokenizer", kBert},
    {"DistilBertTokenizer", kBert},
    {"ElectraTokenizer", kBert},
    {"MPNetTokenizer",
     {.vocabulary = kWordPieces,
      .defaults = {"<s>", "</s>", "[UNK]", "</s>", "<pad>", "<s>", "<mask>"},
      .mask_takes_space = true,
      .set_up = set_up_word_pieces,
      .frame = frame_as_roberta<false>}},
    {"RobertaTokenizer", kRoberta},
    {"BartTokenizer", kRoberta},
    {"CLIPTokenizer",
     {.vocabulary = kBytePairs,
      .defaults = {.bos = "<|startoftext|>", .eos = kEnd, .unk = kEnd, .pad = kEnd},
      .set_up = set_up_clip,
      .frame = frame_as_roberta<true>}},
    {"GPT2Tokenizer",
     {.vocabulary = kBytePairs, .defaults = {kEnd, kEnd, kEnd}, .set_up = set_up_byte_pairs, .frame = frame_as_asked}},
    {"GPTNeoXTokenizer",
     {.vocabulary = kBytePairs,
      .defaults = {.bos = kEnd, .eos = kEnd, .unk = kEnd, .pad = "<|padding|>"},
      .set_up = set_up_neox,
      .frame = frame_as_neox}},
    {"Qwen2Tokenizer",
     {.vocabulary = kBytePairs,
      .defaults = {.eos = kEnd, .unk = kEnd, .pad = kEnd},
      .set_up = set_up_qwen,
      .frame = frame_as_asked}},
    {"WhisperTokenizer",
     {.vocabulary = kBytePairs,
      .defaults = {kEnd, kEnd, kEnd},
      .set_up = set_up_byte_pairs,
      .frame = frame_as_whisper}},
    {"LlamaTokenizer",
     {.vocabulary = kPiecePairs,
      .sentence_piece_file = "tokenizer.model",
      .defaults = kPieceTokens,
      .pads_left = true,
      .set_up = set_up_llama,
      .frame = frame_as_asked}},
    {"GemmaTokenizer",
     {.vocabulary = kPiecePairs,
      .sentence_piece_file = "tokenizer.model",
      .defaults = {.bos = "<bos>", .eos = "<eos>", .unk = "<unk>", .pad = "<pad>", .mask = "<mask>"},
      .pads_left = true,
      .set_up = set_up_gemma,
      .frame = frame_as_asked}},
    {"T5Tokenizer", kT5},
    {"MT5Tokenizer", kT5},
    {"XLMRobertaTokenizer",
     {.vocabulary = kUnigrams,
      .sentence_piece_file = "sentencepiece.bpe.model",
      .defaults = kFairseqTokens,
      .renumber = renumber_for_fairseq,
      .set_up = set_up_xlm_roberta,
      .frame = frame_as_roberta<true>}},
    {"AlbertTokenizer",
     {.vocabulary = kUnigrams,
      .sentence_piece_file = "spiece.model",
      .defaults = {"[CLS]", "[SEP]", "<unk>", "[SEP]", "<pad>", "[CLS]", "[MASK]"},
      .set_up = set_up_albert,
      .frame = frame_as_bert}},
    {"DebertaV2Tokenizer",
     {.vocabulary = kUnigrams,
      .sentence_piece_file = "spm.model",
      .defaults = {"[CLS]", "[SEP]", "[UNK]", "[SEP]", "[PAD]", "[CLS]", "[MASK]"},
      .set_up = set_up_deberta,
      .frame = frame_as_bert}},
    {"MarianTokenizer", {.vocabulary = kTranslation, .defaults = kT5Tokens, .frame = frame_as_marian}},
    {kGenericTokenizer, {.sentence_piece_file = "tokenizer.model", .frame = frame_as_asked}},
};

}  // namespace

const TokenizerClass& tokenizer_class(std::string_view name) {
  const auto* found = std::ranges::find(kClasses, name, [](const auto& entry) { return entry.first; });
  return found == std::end(kClasses) ? kUnknownClass : found->second;
}

}  // namespace burnish::models
