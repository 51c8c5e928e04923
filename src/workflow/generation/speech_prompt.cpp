#include "workflow/generation/speech_prompt.h"

#include <algorithm>
#include <cctype>
#include <ranges>

#include "base/error.h"

namespace burnish {
namespace {

struct LanguageName {
  std::string_view name;
  std::string_view code;
};

// The settings of tuned models often name their language in full.
constexpr LanguageName kLanguages[] = {
    {"afrikaans", "af"},     {"albanian", "sq"},      {"amharic", "am"},     {"arabic", "ar"},
    {"armenian", "hy"},      {"assamese", "as"},      {"azerbaijani", "az"}, {"bashkir", "ba"},
    {"basque", "eu"},        {"belarusian", "be"},    {"bengali", "bn"},     {"bosnian", "bs"},
    {"breton", "br"},        {"bulgarian", "bg"},     {"burmese", "my"},     {"cantonese", "yue"},
    {"castilian", "es"},     {"catalan", "ca"},       {"chinese", "zh"},     {"croatian", "hr"},
    {"czech", "cs"},         {"danish", "da"},        {"dutch", "nl"},       {"english", "en"},
    {"estonian", "et"},      {"faroese", "fo"},       {"finnish", "fi"},     {"flemish", "nl"},
    {"french", "fr"},        {"galician", "gl"},      {"georgian", "ka"},    {"german", "de"},
    {"greek", "el"},         {"gujarati", "gu"},      {"haitian", "ht"},     {"haitian creole", "ht"},
    {"hausa", "ha"},         {"hawaiian", "haw"},     {"hebrew", "he"},      {"hindi", "hi"},
    {"hungarian", "hu"},     {"icelandic", "is"},     {"indonesian", "id"},  {"italian", "it"},
    {"japanese", "ja"},      {"javanese", "jw"},      {"kannada", "kn"},     {"kazakh", "kk"},
    {"khmer", "km"},         {"korean", "ko"},        {"lao", "lo"},         {"latin", "la"},
    {"latvian", "lv"},       {"letzeburgesch", "lb"}, {"lingala", "ln"},     {"lithuanian", "lt"},
    {"luxembourgish", "lb"}, {"macedonian", "mk"},    {"malagasy", "mg"},    {"malay", "ms"},
    {"malayalam", "ml"},     {"maltese", "mt"},       {"mandarin", "zh"},    {"maori", "mi"},
    {"marathi", "mr"},       {"moldavian", "ro"},     {"moldovan", "ro"},    {"mongolian", "mn"},
    {"myanmar", "my"},       {"nepali", "ne"},        {"norwegian", "no"},   {"nynorsk", "nn"},
    {"occitan", "oc"},       {"panjabi", "pa"},       {"pashto", "ps"},      {"persian", "fa"},
    {"polish", "pl"},        {"portuguese", "pt"},    {"punjabi", "pa"},     {"pushto", "ps"},
    {"romanian", "ro"},      {"russian", "ru"},       {"sanskrit", "sa"},    {"serbian", "sr"},
    {"shona", "sn"},         {"sindhi", "sd"},        {"sinhala", "si"},     {"sinhalese", "si"},
    {"slovak", "sk"},        {"slovenian", "sl"},     {"somali", "so"},      {"spanish", "es"},
    {"sundanese", "su"},     {"swahili", "sw"},       {"swedish", "sv"},     {"tagalog", "tl"},
    {"tajik", "tg"},         {"tamil", "ta"},         {"tatar", "tt"},       {"telugu", "te"},
    {"thai", "th"},          {"tibetan", "bo"},       {"turkish", "tr"},     {"turkmen", "tk"},
    {"ukrainian", "uk"},     {"urdu", "ur"},          {"uzbek", "uz"},       {"valencian", "ca"},
    {"vietnamese", "vi"},    {"welsh", "cy"},         {"yiddish", "yi"},     {"yoruba", "yo"}};

std::string code_of_token(std::string_view token) {
  const bool bracketed = token.size() > 4 && token.starts_with("<|") && token.ends_with("|>");
  return std::string(bracketed ? token.substr(2, token.size() - 4) : token);
}

std::string code_of(std::string name) {
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  const auto* known = std::ranges::find(kLanguages, name, &LanguageName::name);
  return code_of_token(known == std::end(kLanguages) ? name : known->code);
}

int64_t language_id(const GenerationConfig& config, const std::string& name) {
  const auto found = config.languages.find(text("<|{}|>", code_of(name)));
  if (found != config.languages.end()) return found->second;
  fail("the model has no language '{}'; its languages are: {}", name,
       config.languages.empty() ? "en"
                                : join(std::views::keys(config.languages) | std::views::transform(code_of_token)));
}

int64_t task_id(const GenerationConfig& config, const std::string& name) {
  const auto found = config.tasks.find(name);
  if (found != config.tasks.end()) return found->second;
  fail("the model has no task '{}'; its tasks are: {}", name,
       config.tasks.empty() ? "transcribe" : join(std::views::keys(config.tasks)));
}

}  // namespace

SpeechPrompt speech_prompt(const GenerationConfig& config, const GenerationOptions& options) {
  std::optional<std::string> language = options.language ? options.language : config.defaults.language;
  std::optional<std::string> task = options.task ? options.task : config.defaults.task;
  // A model for English alone has no tokens for what it does anyway.
  if (config.languages.empty() && language && code_of(*language) == "en") language.reset();
  if (config.tasks.empty() && task == "transcribe") task.reset();

  SpeechPrompt prompt{.timestamps = config.timestamps, .always_timed = config.always_timed};
  bool detects = !language;
  if (language) prompt.ids.push_back(language_id(config, *language));
  if (task || (language && !config.tasks.empty())) prompt.ids.push_back(task_id(config, task.value_or("transcribe")));
  if (!language && !task) {
    detects = config.forced_prompt.empty() || !config.forced_prompt.front();
    for (const std::optional<int64_t> id : config.forced_prompt) {
      if (id && (!config.timestamps || *id != config.timestamps->first - 1)) prompt.ids.push_back(*id);
    }
  }
  if (detects) std::ranges::copy(std::views::values(config.languages), std::back_inserter(prompt.languages));
  return prompt;
}

std::string language_of(const GenerationConfig& config, std::span<const int64_t> prompt) {
  for (const auto& [token, id] : config.languages) {
    if (std::ranges::count(prompt, id) > 0) return code_of_token(token);
  }
  return "";
}

}  // namespace burnish
