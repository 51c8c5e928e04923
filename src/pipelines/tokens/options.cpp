#include "pipelines/tokens/options.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/error.h"

namespace burnish {
namespace {

// Room for a long answer, and an end to a model that never stops.
constexpr int64_t kUsualNewTokens = 512;

int64_t count(const char* name, int64_t value) {
  if (value < 0) fail("{} cannot be negative, and is {}", name, value);
  return std::min(value, kEndless);
}

// A decoder's own max_length is left out: it is its context, or an old default of 20.
int64_t usual_new_tokens(const GenerationConfig& config, const TokenModel& model) {
  if (config.defaults.max_new_tokens) return *config.defaults.max_new_tokens;
  return model.encoder != nullptr && config.max_length > 1 ? *config.max_length - 1 : kUsualNewTokens;
}

TokenSampling sampling_for(const GenerationOptions& defaults, const GenerationOptions& options) {
  const bool wanted = options.do_sample.value_or(options.temperature || options.top_k || options.top_p);
  if (!wanted) return {};
  const TokenSampling sampling{
      .temperature = options.temperature.value_or(defaults.temperature.value_or(1)),
      .top_k = count("top_k", options.top_k.value_or(defaults.top_k.value_or(0))),
      .top_p = options.top_p.value_or(defaults.top_p.value_or(1)),
      .seed = options.seed ? *options.seed : std::random_device()(),
  };
  if (sampling.temperature != 0 && !(sampling.temperature >= 1e-30 && sampling.temperature <= 1e30)) {
    fail("temperature must be zero or a positive number, not {}", sampling.temperature);
  }
  if (!(sampling.top_p > 0 && sampling.top_p <= 1)) fail("top_p must be above 0 and at most 1, not {}", sampling.top_p);
  return sampling;
}

}  // namespace

TokenRules rules_for(const GenerationConfig& config, const TokenModel& model, const GenerationOptions& options) {
  if (options.num_beams.value_or(1) != 1) fail("beam search is not supported, so num_beams must be 1");
  TokenRules rules = config.rules;
  rules.max_new_tokens = count("max_new_tokens", options.max_new_tokens.value_or(usual_new_tokens(config, model)));
  if (options.min_new_tokens) {
    rules.min_new_tokens = count("min_new_tokens", *options.min_new_tokens);
    rules.min_length = 0;
    if (!options.max_new_tokens) rules.max_new_tokens = std::max(rules.max_new_tokens, rules.min_new_tokens);
  }
  rules.no_repeat_ngram_size =
      count("no_repeat_ngram_size", options.no_repeat_ngram_size.value_or(rules.no_repeat_ngram_size));
  rules.repetition_penalty = options.repetition_penalty.value_or(rules.repetition_penalty);
  if (!(rules.repetition_penalty > 0) || std::isinf(rules.repetition_penalty)) {
    fail("repetition_penalty must be a positive number, not {}", rules.repetition_penalty);
  }
  for (const int64_t id : options.eos_token_id.value_or(TokenIds())) {
    if (id < 0 || id >= model.vocabulary_size) fail("the stop token {} is outside the vocabulary", id);
  }
  rules.stop_ids = options.eos_token_id.value_or(rules.stop_ids);
  rules.sampling = sampling_for(config.defaults, options);
  return rules;
}

std::string unfollowed_settings(const GenerationConfig& config, const GenerationOptions& options, bool samples) {
  std::vector<std::string> names = config.unfollowed;
  if (samples) names.insert(names.end(), config.unfollowed_in_sampling.begin(), config.unfollowed_in_sampling.end());
  if (!options.num_beams && config.defaults.num_beams > 1) {
    names.insert(names.begin(), text("num_beams = {}", *config.defaults.num_beams));
  }
  if (names.empty()) return "";
  return text("these generation settings of the model are not followed, so transformers' text may differ: {}",
              join(names));
}

}  // namespace burnish
