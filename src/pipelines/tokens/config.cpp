#include "pipelines/tokens/config.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "ir/seq2seq_parts.h"

namespace burnish {
namespace {

// With the value that does nothing.
struct Unfollowed {
  const char* key;
  double neutral = 0;
};

constexpr Unfollowed kUnfollowed[] = {
    {"num_return_sequences", 1},
    {"guidance_scale", 1},
    {"encoder_repetition_penalty", 1},
    {"penalty_alpha"},
    {"sequence_bias"},
    {"exponential_decay_length_penalty"},
    {"force_words_ids"},
    {"dola_layers"},
    {"watermarking_config"},
    {"condition_on_prev_tokens"},
    {"no_speech_threshold"},
    {"logprob_threshold"},
    {"compression_ratio_threshold"},
};
constexpr Unfollowed kUnfollowedInSampling[] = {
    {"typical_p", 1}, {"min_p"}, {"top_h"}, {"epsilon_cutoff"}, {"eta_cutoff"}};

std::vector<std::string> in_force(const Json& settings, std::span<const Unfollowed> keys) {
  std::vector<std::string> found;
  for (const auto& [key, neutral] : keys) {
    const Json value = settings.value(key, Json());
    if (value.empty() || value == Json(false) || value == Json(neutral)) continue;
    found.push_back(value.is_structured() ? key : text("{} = {}", key, value.dump()));
  }
  return found;
}

template <class T>
void assign(const Json& value, T& target) {
  target = value.get<T>();
}

template <class T>
void assign(const Json& value, std::optional<T>& target);

// One alone stands for a list of it.
template <class T>
void assign(const Json& value, std::vector<T>& target) {
  target.clear();
  for (const Json& item : value.is_array() ? value : Json::array({value})) assign(item, target.emplace_back());
}

template <class T>
void assign(const Json& value, std::optional<T>& target) {
  if (!value.is_null()) assign(value, target.emplace());
}

template <class T>
bool read(const Json& settings, const char* key, T& target) {
  if (!settings.contains(key) || settings[key].is_null()) return false;
  try {
    assign(settings[key], target);
  } catch (const Json::exception&) {
    fail("the model's generation setting {} cannot be {:.100}", key, settings[key].dump(-1, ' ', true));
  }
  return true;
}

void read_model_limits(const Json& limits, TokenModel& model) {
  const auto limit = [&](const char* key, int64_t& target) {
    if (read(limits, key, target)) target = target > 0 ? std::min(target, kEndless) : kEndless;
  };
  limit("context_length", model.context_length);
  limit("encoder_length", model.encoder_length);
  limit("vocab_size", model.vocabulary_size);
  limit("plain_rotary_length", model.plain_rotary_length);
  read(limits, "head_size", model.head_size);
  read(limits, "rotary_switches", model.rotary_switches);
}

void read_rules(const Json& settings, TokenRules& rules) {
  read(settings, "min_new_tokens", rules.min_new_tokens);
  if (rules.min_new_tokens == 0) read(settings, "min_length", rules.min_length);
  read(settings, "eos_token_id", rules.stop_ids);
  read(settings, "forced_bos_token_id", rules.forced_first);
  read(settings, "forced_eos_token_id", rules.forced_last);
  read(settings, "repetition_penalty", rules.repetition_penalty);
  read(settings, "no_repeat_ngram_size", rules.no_repeat_ngram_size);
  read(settings, "encoder_no_repeat_ngram_size", rules.encoder_no_repeat_ngram_size);
  read(settings, "bad_words_ids", rules.bad_words);
  read(settings, "suppress_tokens", rules.suppressed);
  read(settings, "begin_suppress_tokens", rules.suppressed_first);
  std::erase_if(rules.stop_ids, [](int64_t id) { return id < 0; });  // Some say so that they have none.
}

void read_defaults(const Json& settings, GenerationOptions& defaults) {
  read(settings, "max_new_tokens", defaults.max_new_tokens);
  read(settings, "temperature", defaults.temperature);
  read(settings, "top_k", defaults.top_k);
  read(settings, "top_p", defaults.top_p);
  read(settings, "num_beams", defaults.num_beams);
  read(settings, "stop_strings", defaults.stop);
}

void read_speech(const Json& settings, GenerationConfig& config) {
  if (int64_t none = 0; read(settings, "no_timestamps_token_id", none) && none >= 0 && none < kEndless) {
    config.timestamps = Timestamps{.first = none + 1};
    if (int64_t wait = 0; read(settings, "max_initial_timestamp_index", wait) && wait >= 0) {
      config.timestamps->longest_wait = wait;
    }
    read(settings, "return_timestamps", config.always_timed);
  }
  if (read(settings, "lang_to_id", config.languages)) read(settings, "language", config.defaults.language);
  if (read(settings, "task_to_id", config.tasks)) read(settings, "task", config.defaults.task);
  // Pairs of a place and a token.
  std::vector<std::vector<std::optional<int64_t>>> forced;
  read(settings, "forced_decoder_ids", forced);
  for (const auto& pair : forced) {
    if (pair.size() == 2 && pair[0] == std::ssize(config.forced_prompt) + 1) config.forced_prompt.push_back(pair[1]);
  }
}

}  // namespace

GenerationConfig parse_generation_config(const std::string& settings) {
  const Json json = with_context("the model's generation settings", [&] { return parse_json(settings); });
  if (!json.is_object()) fail("the model's generation settings are not a JSON object");
  GenerationConfig config{.unfollowed = in_force(json, kUnfollowed),
                          .unfollowed_in_sampling = in_force(json, kUnfollowedInSampling)};
  read_model_limits(json.value("model", Json::object()), config.model);
  config.has_start_id =
      read(json, "decoder_start_token_id", config.model.start_id) || read(json, "bos_token_id", config.model.start_id);
  read(json, "max_length", config.max_length);
  read_rules(json, config.rules);
  read_defaults(json, config.defaults);
  read_speech(json, config);
  return config;
}

std::vector<std::string_view> generating_parts(const std::vector<std::string>& names) {
  const auto has = [&](std::string_view name) { return std::ranges::count(names, name) > 0; };
  if (!has(kEncoderPart)) return {};
  if (has(kDecoderPart) && has(kCachedDecoderPart)) return {kEncoderPart, kDecoderPart, kCachedDecoderPart};
  if (has(kMergedDecoder)) return {kEncoderPart, kMergedDecoder};
  if (has(kDecoderPart)) return {kEncoderPart, kDecoderPart};
  return {};
}

TokenModel token_model(const GenerationConfig& config, std::span<const Runner* const> parts) {
  TokenModel model = config.model;
  model.decoder = parts.back();
  if (parts.size() > 1) std::tie(model.encoder, model.first_decoder) = std::tie(parts[0], parts[1]);
  return model.within_signatures();
}

}  // namespace burnish
