#include "workflow/generation/generator.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/error.h"
#include "ir/caches.h"
#include "models/diffusion/parts.h"
#include "models/generation_settings.h"
#include "models/task.h"
#include "pipelines/tokens/options.h"
#include "runtime/artifact.h"
#include "workflow/generation/speech_prompt.h"

namespace burnish {
namespace {

std::vector<std::string> part_names(const Source& source, const std::string& task) {
  if (source.kind == Source::Kind::kOnnx) return onnx_parts(source.path);
  std::vector<std::string> names;
  for (const Part& part : read_model(source, task).parts) names.push_back(part.name);
  return names;
}

// An engine file that is named by itself may lie among another model's files.
GenerationConfig config_of(const Source& source) {
  if (source.kind == Source::Kind::kArtifact && !source.is_output) {
    const auto metadata = read_artifact(source.path).model.metadata;
    if (metadata.contains(kGenerationKey)) return parse_generation_config(metadata.at(kGenerationKey));
  }
  return parse_generation_config(generation_settings(source.folder));
}

// With no cache, only its positions or its class tell a decoder from a model that fills in masks.
bool writes_tokens(const Source& source, const Runner& runner) {
  const Port& first = runner.signature().outputs.front();
  if (find_input(runner, "input_ids") == nullptr || first.name != "logits") return false;
  if (first.type.shape && first.type.rank() != 3) return false;
  if (!cache_pairs(runner.signature()).empty() || find_input(runner, "position_ids") != nullptr) return true;
  const auto config = models::Config::read_if_present(source.folder / "config.json");
  return models::task_of_class(models::saved_class(config)) == models::Task::kTextGeneration;
}

void check_decoder(const Source& source, const Runner& runner) {
  const Signature& signature = runner.signature();
  const bool attends_to_encoder =
      find_input(runner, "encoder_hidden_states") || find_input(runner, "past_key_values.0.encoder.key");
  if (attends_to_encoder && find_input(runner, "input_ids")) {
    fail("'{}' is a decoder that needs its encoder, so name their folder, and no part", source.path);
  }
  if (writes_tokens(source, runner)) return;
  fail(
      "'{}' is a single model that does not generate: it takes {} and gives {}. Generating needs a language model, "
      "Whisper, or a whole Stable Diffusion pipeline",
      source.path, join(signature.inputs | std::views::transform(&Port::name)),
      join(signature.outputs | std::views::transform(&Port::name)));
}

}  // namespace

bool makes_pictures(const Source& source, const std::string& task) {
  return std::ranges::any_of(part_names(source, task),
                             [](const std::string& name) { return std::ranges::count(kDiffusionParts, name) > 0; });
}

std::vector<Session> open_generating_parts(Host& host, const Source& source, const SessionOptions& options) {
  std::vector<Session> parts;
  std::vector<std::string_view> names;
  // Asking for the parts first would read every model twice, and most have one.
  try {
    parts.push_back(open_session(host, source, options));
  } catch (const Error&) {
    if (options.part.empty()) names = generating_parts(part_names(source, options.task));
    if (names.empty()) throw;
  }
  SessionOptions of_part = options;
  for (const std::string_view name : names) {
    of_part.part = name;
    parts.push_back(open_session(host, source, of_part));
  }
  return parts;
}

Generator::Generator(Host& host, Source source, std::span<const Session> parts)
    : host_(&host), source_(std::move(source)) {
  const Runner& last = *parts.back().runner;
  if (parts.size() == 1) check_decoder(source_, last);
  config_ = config_of(source_);
  if (parts.size() > 1 && !config_.has_start_id) {
    fail("'{}' has no generation settings that name its decoder_start_token_id", source_.path);
  }
  std::vector<const Runner*> runners(parts.size());
  std::ranges::transform(parts, runners.begin(), [](const Session& part) { return part.runner.get(); });
  model_ = token_model(config_, runners);
}

bool Generator::takes_speech() const {
  return model_.encoder != nullptr && find_input(*model_.encoder, "input_features") != nullptr;
}

const TextFormat& Generator::format() {
  if (!format_) format_.emplace(*host_, text_folder(source_));
  return *format_;
}

const LogMel& Generator::log_mel() {
  if (!log_mel_) log_mel_.emplace(source_.folder);
  return *log_mel_;
}

Tensor Generator::read_recording(const std::filesystem::path& file) {
  const std::vector<float> samples = read_audio(*host_, file, log_mel().sample_rate());
  return Tensor::of({std::ssize(samples)}, samples);
}

Writing Generator::continue_prompts(std::vector<TokenIds> prompts, const GenerationOptions& options, TextOutput output,
                                    PromptCache* cache) {
  if (takes_speech()) fail("the model takes audio, not text");
  if (options.language || options.task) fail("only a speech model is told a language, or to transcribe or translate");
  const TokenRules rules = rules_for(config_, model_, options);
  return begin(burnish::continue_prompts(model_, std::move(prompts), rules, cache), rules, options, output);
}

Writing Generator::transcribe(std::span<const Tensor> recordings, const GenerationOptions& options, TextOutput output) {
  if (!takes_speech()) fail("the model takes text, not audio");
  const TokenRules rules = rules_for(config_, model_, options);
  SpeechPrompt prompt = speech_prompt(config_, options);
  std::vector<Tensor> features;
  for (const Tensor& recording : recordings) features.push_back(features_of(recording));
  return begin(burnish::transcribe(model_, std::move(features), std::move(prompt), rules), rules, options, output);
}

Tensor Generator::features_of(const Tensor& recording) {
  const std::span<const float> values = recording.elements<const float>();
  if (values.empty()) fail("the audio is empty");
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
    fail("the audio has a number that is not finite");
  }
  if (recording.shape.rank() == 2) {
    return Tensor::copy_of({recording.dtype, {1, recording.shape[0], recording.shape[1]}, recording.data});
  }
  const LogMel& mel = log_mel();
  return std::ssize(values) > mel.window_samples() ? mel.whole(values) : mel.window(values);
}

Writing Generator::begin(std::unique_ptr<TokenLoop> loop, const TokenRules& rules, const GenerationOptions& options,
                         TextOutput output) {
  const std::vector<std::string> stops =
      options.stop.value_or(config_.defaults.stop.value_or(std::vector<std::string>()));
  if (std::ranges::count(stops, "") > 0) fail("a stop string cannot be empty");
  std::vector<TextStream> texts;
  if (output != TextOutput::kNone || !stops.empty()) {
    const int64_t first_time = takes_speech() && config_.timestamps ? config_.timestamps->first : kEndless;
    const auto decode = [&words = format(), first_time](std::span<const int64_t> ids) {
      TokenIds kept;
      std::ranges::copy_if(ids, std::back_inserter(kept), [&](int64_t id) { return id < first_time; });
      return words.decode(kept);
    };
    const bool continues = output != TextOutput::kReply && model_.encoder == nullptr;
    for (const TokenRow& row : loop->rows()) texts.emplace_back(decode, continues ? row.ids : TokenIds(), stops);
  }
  std::vector<std::string> warnings;
  std::string unfollowed = unfollowed_settings(config_, options, rules.sampling.temperature > 0);
  if (!unfollowed.empty()) warnings.push_back(std::move(unfollowed));
  return {std::move(loop), std::move(texts), rules, std::move(warnings)};
}

}  // namespace burnish
