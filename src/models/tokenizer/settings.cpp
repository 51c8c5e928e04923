#include "models/tokenizer/settings.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "models/architecture.h"

namespace burnish::models {
namespace {

using enum TokenizerKind;

constexpr std::pair<std::string_view, TokenizerKind> kClasses[] = {
    {"BertTokenizer", kBert},   {"DistilBertTokenizer", kBert}, {"ElectraTokenizer", kBert},
    {"MPNetTokenizer", kMpnet}, {"RobertaTokenizer", kRoberta}, {"XLMRobertaTokenizer", kXlmRoberta},
    {"CLIPTokenizer", kClip},
};

/// A special token's role, with each kind's default for it.
struct Role {
  std::string_view key, bert, mpnet, roberta, clip;
};

constexpr Role kRoles[] = {
    {"bos_token", "", "<s>", "<s>", "<|startoftext|>"},        {"eos_token", "", "</s>", "</s>", "<|endoftext|>"},
    {"unk_token", "[UNK]", "[UNK]", "<unk>", "<|endoftext|>"}, {"sep_token", "[SEP]", "</s>", "</s>", ""},
    {"pad_token", "[PAD]", "<pad>", "<pad>", "<|endoftext|>"}, {"cls_token", "[CLS]", "<s>", "<s>", ""},
    {"mask_token", "[MASK]", "<mask>", "<mask>", ""},
};

std::string_view default_token(std::string_view key, TokenizerKind kind) {
  if (kind == kOther) return "";
  const Role& role = *std::ranges::find(kRoles, key, &Role::key);
  if (kind == kClip) return role.clip;
  return kind == kBert ? role.bert : kind == kMpnet ? role.mpnet : role.roberta;
}

AddedToken read_token(const Config& token, bool special) {
  if (token.is_string()) return {.content = token.string(), .normalized = !special, .special = special};
  special = special || token["special"].flag(false);
  return {.content = token["content"].string(),
          .single_word = token["single_word"].flag(false),
          .lstrip = token["lstrip"].flag(false),
          .rstrip = token["rstrip"].flag(false),
          .normalized = token["normalized"].flag(!special),
          .special = special};
}

// A list, or an object that gives each a role of its own.
void append_special(const Config& group, std::vector<AddedToken>& tokens) {
  if (group.is_list()) {
    for (const Config& token : group.items()) tokens.push_back(read_token(token, /*special=*/true));
  } else {
    for (const auto& [role, token] : group.members()) tokens.push_back(read_token(token, /*special=*/true));
  }
}

std::string find_class(const std::filesystem::path& folder, const Config& settings) {
  const Config model = Config::read_if_present(folder / "config.json");
  const Architecture* family = find_architecture(model);
  std::string name = settings["tokenizer_class"]
                         .otherwise(model["tokenizer_class"])
                         .string(family != nullptr ? family->tokenizer_class : "");
  if (name.ends_with("Fast")) name.erase(name.rfind("Fast"));
  return name;
}

}  // namespace

TokenizerSettings::TokenizerSettings(std::filesystem::path folder)
    : folder_(std::move(folder)),
      config_(Config::read_if_present(folder_ / "tokenizer_config.json")),
      // A config that lists the added tokens replaces the older files.
      special_map_(config_["added_tokens_decoder"].present()
                       ? config_
                       : Config::read_if_present(folder_ / "special_tokens_map.json")),
      class_name_(find_class(folder_, config_)) {
  for (const auto& [name, kind] : kClasses) {
    if (name == class_name_) kind_ = kind;
  }
}

std::optional<AddedToken> TokenizerSettings::special_token(std::string_view role) const {
  const Config given = named(role);
  if (given.present() && !given.is_string()) return read_token(given, /*special=*/true);
  const std::string content = given.string(default_token(role, kind_));
  if (content.empty()) return std::nullopt;
  return AddedToken{.content = content, .lstrip = kind_ == kMpnet && role == "mask_token"};
}

std::vector<AddedToken> TokenizerSettings::added_tokens(const std::map<int64_t, AddedToken>& stored) const {
  std::vector<AddedToken> tokens;
  for (const auto& [id, token] : numbered_tokens(stored)) tokens.push_back(token);
  const int64_t numbered = std::ssize(tokens);
  for (const Role& role : kRoles) {
    const std::optional<AddedToken> token = special_token(role.key);
    if (!token) continue;
    const auto listed = std::ranges::find(tokens, token->content, &AddedToken::content);
    if (listed == tokens.end()) {
      tokens.push_back(*token);
    } else if (listed - tokens.begin() < numbered) {
      listed->special = true;
    } else {
      *listed = *token;  // Of a token with several roles, the last says how it is matched.
    }
  }
  std::ranges::move(unnamed_special_tokens(), std::back_inserter(tokens));
  append_special(special_map_["additional_special_tokens"], tokens);

  std::set<std::string> seen = {""};
  std::erase_if(tokens, [&](const AddedToken& token) { return !seen.insert(token.content).second; });
  return tokens;
}

std::vector<AddedToken> TokenizerSettings::unnamed_special_tokens() const {
  std::vector<AddedToken> tokens;
  for (const auto& [key, value] : config_.members()) {
    const bool has_role = std::ranges::count(kRoles, key, &Role::key) > 0;
    if (key.ends_with("_token") && value.is_string() && !has_role)
      tokens.push_back(read_token(value, /*special=*/true));
  }
  append_special(config_["extra_special_tokens"], tokens);
  append_special(config_["additional_special_tokens"], tokens);
  append_special(special_map_["extra_special_tokens"], tokens);
  return tokens;
}

std::map<int64_t, AddedToken> TokenizerSettings::numbered_tokens(const std::map<int64_t, AddedToken>& stored) const {
  std::map<int64_t, AddedToken> tokens;
  if (const Config listed = config_["added_tokens_decoder"]; listed.present()) {
    for (const auto& [key, token] : listed.members()) {
      int64_t id = 0;
      if (std::from_chars(key.data(), key.data() + key.size(), id).ec != std::errc()) token.refuse("keys that are ids");
      tokens[id] = read_token(token, /*special=*/false);
    }
    // A class with no set-up of its own starts from the whole of tokenizer.json.
    if (kind_ == kOther) tokens.insert(stored.begin(), stored.end());
    return tokens;
  }
  std::vector<AddedToken> special = unnamed_special_tokens();
  for (const Role& role : kRoles) {
    if (named(role.key).present()) special.push_back(read_token(named(role.key), /*special=*/true));
  }
  for (const auto& [content, id] : Config::read_if_present(folder_ / "added_tokens.json").members()) {
    const bool is_special = std::ranges::count(special, content, &AddedToken::content) > 0;
    tokens[id.index()] = {.content = content, .normalized = !is_special, .special = is_special};
  }
  for (const auto& [id, token] : stored) tokens[id] = token;
  return tokens;
}

}  // namespace burnish::models
