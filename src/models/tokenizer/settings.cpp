#include "models/tokenizer/settings.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "base/folder.h"
#include "models/architecture.h"

namespace burnish::models {
namespace {

struct Role {
  std::string_view key;
  std::string_view SpecialTokens::* fallback;
};

constexpr Role kRoles[] = {
    {"bos_token", &SpecialTokens::bos},   {"eos_token", &SpecialTokens::eos}, {"unk_token", &SpecialTokens::unk},
    {"sep_token", &SpecialTokens::sep},   {"pad_token", &SpecialTokens::pad}, {"cls_token", &SpecialTokens::cls},
    {"mask_token", &SpecialTokens::mask},
};

// For these, transformers disregards the class that a folder names.
constexpr std::pair<std::string_view, std::string_view> kFixedClasses[] = {
    {"mistral", kGenericTokenizer}, {"modernbert", kGenericTokenizer}, {"phi3", kGenericTokenizer},
    {"qwen2", "Qwen2Tokenizer"},    {"stablelm", kGenericTokenizer},
};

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
  for (const auto& [model_type, name] : kFixedClasses) {
    if (model["model_type"].string("") == model_type) return std::string(name);
  }
  const Architecture* family = find_architecture(model);
  std::string name = settings["tokenizer_class"]
                         .otherwise(model["tokenizer_class"])
                         .string(family != nullptr ? family->tokenizer_class : "");
  if (name.ends_with("Fast")) name.erase(name.rfind("Fast"));
  return name.empty() || name == "PreTrainedTokenizer" ? std::string(kGenericTokenizer) : name;
}

}  // namespace

TokenizerSettings::TokenizerSettings(std::filesystem::path folder)
    : folder_(std::move(folder)),
      config_(Config::read_if_present(folder_ / "tokenizer_config.json")),
      // A config that lists the added tokens replaces the older files.
      special_map_(config_["added_tokens_decoder"].present()
                       ? config_
                       : Config::read_if_present(folder_ / "special_tokens_map.json")),
      class_name_(find_class(folder_, config_)) {}

TokenizerSettings TokenizerSettings::as_generic() const {
  TokenizerSettings generic = *this;
  generic.class_name_ = kGenericTokenizer;
  return generic;
}

bool TokenizerSettings::is_stored() const {
  // transformers never reads Marian's, and some that are shared lack the normalizer.
  if (type().vocabulary == Vocabulary::kTranslation && is_file(folder_ / "source.spm")) return false;
  return is_file(folder_ / "tokenizer.json");
}

std::optional<AddedToken> TokenizerSettings::special_token(std::string_view role) const {
  const Config given = named(role);
  if (given.present() && !given.is_string()) return read_token(given, /*special=*/true);
  // A role that is written as null has no token.
  const bool is_listed =
      std::ranges::any_of(config_.members(), [&](const auto& member) { return member.first == role; });
  const SpecialTokens& defaults = class_name_ == kGenericTokenizer && !is_stored() ? kPieceTokens : type().defaults;
  const std::string content =
      given.string(is_listed ? "" : defaults.*std::ranges::find(kRoles, role, &Role::key)->fallback);
  if (content.empty()) return std::nullopt;
  return AddedToken{.content = content, .lstrip = type().mask_takes_space && role == "mask_token"};
}

std::string TokenizerSettings::required_token(std::string_view role) const {
  const std::optional<AddedToken> token = special_token(role);
  if (!token) fail("the tokenizer in '{}' has an empty {}", folder_, role);
  return token->content;
}

std::vector<AddedToken> TokenizerSettings::added_tokens(const std::map<int64_t, AddedToken>& stored) const {
  std::vector<AddedToken> tokens;
  for (const auto& [id, token] : numbered_tokens(is_stored() ? stored : std::map<int64_t, AddedToken>()))
    tokens.push_back(token);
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
  for (const auto& [id, token] : is_stored() ? std::map<int64_t, AddedToken>() : stored) tokens.push_back(token);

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
    if (type().vocabulary == Vocabulary::kAny) tokens.insert(stored.begin(), stored.end());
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
