#include "workflow/media/ctc.h"

#include <map>

#include "base/folder.h"
#include "measure/text_file.h"
#include "models/tokenizer/settings.h"

namespace burnish {
namespace {

using models::Config;

std::map<int64_t, std::string> tokens_by_id(const models::TokenizerSettings& settings) {
  Config vocabulary = Config::read(settings.folder() / "vocab.json");
  if (settings["target_lang"].present()) vocabulary = vocabulary[settings["target_lang"].string()];
  std::map<int64_t, std::string> tokens;
  for (const Config& file : {Config::read_if_present(settings.folder() / "added_tokens.json"), vocabulary}) {
    for (const auto& [token, id] : file.members()) tokens[id.index()] = token;
  }
  return tokens;
}

}  // namespace

std::optional<std::string> ctc_text(std::span<const int64_t> ids, const std::filesystem::path& folder) {
  const models::TokenizerSettings settings(folder);
  if (settings.class_name() != "Wav2Vec2CTCTokenizer" || !is_file(folder / "vocab.json")) return std::nullopt;
  const auto special = [&](std::string_view role, const std::string& fallback) {
    const Config token = settings[role].otherwise(Config::read_if_present(folder / "special_tokens_map.json")[role]);
    return token.is_string() ? token.string() : token["content"].string(fallback);
  };
  const std::string blank = special("pad_token", "<pad>");
  const std::string unknown = special("unk_token", "<unk>");
  const std::string delimiter = special("word_delimiter_token", "|");
  const std::map<int64_t, std::string> tokens = tokens_by_id(settings);

  std::string words;
  std::string_view previous;
  for (const int64_t id : ids) {
    const auto found = tokens.find(id);
    const std::string& token = found != tokens.end() ? found->second : unknown;
    if (token != previous && token != blank) {
      words += token == delimiter ? settings["replace_word_delimiter_char"].string(" ") : token;
    }
    previous = token;
  }
  return settings["do_lower_case"].flag(false) ? lower_case(trimmed(words)) : std::string(trimmed(words));
}

}  // namespace burnish
