#pragma once

// A model's generation settings, and what a caller may change of them.
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "pipelines/tokens/model.h"
#include "pipelines/tokens/rules.h"

namespace burnish {

/// Named as in transformers. What is absent is the model's own.
struct GenerationOptions {
  std::optional<int64_t> max_new_tokens;
  std::optional<int64_t> min_new_tokens;
  /// Absent, it is whether one of the next three is given.
  std::optional<bool> do_sample;
  std::optional<double> temperature;
  std::optional<int64_t> top_k;
  std::optional<double> top_p;
  /// Absent, it is another each time.
  std::optional<uint64_t> seed;
  std::optional<double> repetition_penalty;
  std::optional<int64_t> no_repeat_ngram_size;
  /// Only 1 is supported.
  std::optional<int64_t> num_beams;
  std::optional<TokenIds> eos_token_id;
  /// Strings, which end a text before them.
  std::optional<std::vector<std::string>> stop;
  /// For speech: a code such as "fr" or a name such as "french", and "transcribe" or "translate".
  std::optional<std::string> language;
  std::optional<std::string> task;
};

struct GenerationConfig {
  /// With no runners.
  TokenModel model;
  bool has_start_id = false;
  /// Greedy.
  TokenRules rules;
  /// The settings that a caller's options fall back on.
  GenerationOptions defaults;
  /// Counts the decoder's prompt.
  std::optional<int64_t> max_length;
  /// The settings that would change transformers' result and are not followed, as in "num_beams = 4".
  std::vector<std::string> unfollowed;
  std::vector<std::string> unfollowed_in_sampling;

  /// Whisper's tokens, by names such as "<|fr|>" and "translate".
  std::map<std::string, int64_t> languages;
  std::map<std::string, int64_t> tasks;
  /// The prompt where no language or task is named, with a gap for a language to detect.
  std::vector<std::optional<int64_t>> forced_prompt;
  std::optional<Timestamps> timestamps;
  bool always_timed = false;
};

/// Of a model's `generation_settings`. Fails, naming the setting, on a value of the wrong type.
GenerationConfig parse_generation_config(const std::string& settings);

/// Of the parts that a model has, those that generate: the encoder, and then one or two decoders. Empty unless they are
/// an encoder-decoder's.
std::vector<std::string_view> generating_parts(const std::vector<std::string>& names);

/// The config's model on such parts, or on a decoder alone.
TokenModel token_model(const GenerationConfig& config, std::span<const Runner* const> parts);

}  // namespace burnish
