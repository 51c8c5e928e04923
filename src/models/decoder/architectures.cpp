// The decoder families, and what each task adds to them.
#include <algorithm>

#include "ir/ops/attention_forms.h"
#include "models/architecture.h"
#include "models/decoder/stack.h"
#include "models/heads.h"
#include "models/sentence_steps.h"

namespace burnish::models {
namespace {

using namespace decoder;
using enum Task;

struct Listed {
  std::string_view model_type;
  Decoder (*define)(const Config& settings);
  std::string_view tokenizer_class;
  bool remote_code_is_upstream = false;
};

constexpr Listed kDecoders[] = {
    {"gemma2", gemma2, "GemmaTokenizer"},
    {"gemma3", gemma3, "GemmaTokenizer"},
    {"gemma3_text", gemma3_text, "GemmaTokenizer"},
    {"gpt2", gpt2, "GPT2Tokenizer"},
    {"gpt_neox", gpt_neox, "GPTNeoXTokenizer"},
    {"llama", llama, ""},
    {"mistral", mistral, ""},
    {"opt", opt, "GPT2Tokenizer"},
    {"phi3", phi3, "", true},
    {"qwen2", qwen2, "Qwen2Tokenizer"},
    {"qwen3", qwen3, "Qwen2Tokenizer"},
    {"stablelm", stablelm, ""},
};

constexpr const char* kClassifier = "score";
constexpr const char* kOtherHeads[] = {kClassifier, "classifier", "qa_outputs"};

// The names that this checkpoint uses.
struct Places {
  Places(const Names& names, const Weights& weights) {
    const auto first_that_has = [&](const std::vector<std::string>& modules, const std::string& tensor) {
      const auto found =
          std::ranges::find_if(modules, [&](const auto& name) { return weights.has(within(name, tensor)); });
      return found != modules.end() ? *found : modules.front();
    };
    body = first_that_has(names.bodies, names.embedding + ".weight");
    head = first_that_has(names.heads, "weight");
    word_table = within(body, names.embedding + ".weight");
    head_table = within(head, "weight");
  }

  static std::string within(const std::string& module, const std::string& name) {
    return module.empty() ? name : text("{}.{}", module, name);
  }

  std::string body, head, word_table, head_table;
};

Task own_task(const Config& settings, const Weights& weights, bool can_generate) {
  const std::string saved_as = saved_class(settings);
  if (const std::optional<Task> task = task_of_class(saved_as)) return task == kTextToText ? kTextGeneration : *task;
  if (saved_as.contains("For")) {
    fail("the head of {} is not supported; the task feature-extraction gives the model without it", saved_as);
  }
  if (weights.has(text("{}.weight", kClassifier))) return kTextClassification;
  return can_generate ? kTextGeneration : kFeatureExtraction;
}

Task choose_task(const Checkpoint& checkpoint, const Decoder& decoder, const Weights& weights, const Places& places) {
  const bool has_head = decoder.config.tie_word_embeddings || weights.has(places.head_table);
  const Task task =
      checkpoint.task ? *checkpoint.task : own_task(checkpoint.config, weights, has_head && !decoder.bidirectional);
  if (task != kTextGeneration && task != kFeatureExtraction && task != kTextClassification) {
    refuse_task(task, checkpoint.config, {kTextGeneration, kFeatureExtraction, kTextClassification});
  }
  const std::string needed = task == kTextGeneration ? places.head_table : text("{}.weight", kClassifier);
  if (task == kTextGeneration ? !has_head : task == kTextClassification && !weights.has(needed)) {
    fail("the checkpoint has no head for {}: it lacks the tensor '{}'; the task feature-extraction needs none", task,
         needed);
  }
  return task;
}

Takes inputs_for(Task task, const Checkpoint& checkpoint) {
  if (task == kTextGeneration) return checkpoint.with_past ? Takes::kCaches : Takes::kPositions;
  const bool wants_past = checkpoint.task && checkpoint.with_past;
  if (wants_past && task != kFeatureExtraction) fail("the task '{}' has no form with a past", task);
  return wants_past ? Takes::kCaches : Takes::kNothing;
}

// transformers reads the last token that is not the padding token, even where the mask keeps one, and else the first.
ValueId last_token(Builder& b, const Config& settings, const Decoded& decoded) {
  ValueId kept = decoded.mask;
  if (const Config pad = settings["text_config"].otherwise(settings)["pad_token_id"]; pad.present()) {
    const ValueId is_text = b.op("Not", {b.op("Equal", {decoded.ids, b.scalar(pad.real(), DType::kInt64)})});
    const ValueId is_first = b.op("Equal", {b.positions(decoded.ids, 1), b.scalar(0, DType::kInt64)});
    kept = b.op("Mul", {kept, b.cast(b.op("Or", {is_text, is_first}), DType::kInt64)});
  }
  return b.op("Pool", {decoded.hidden, kept}, {{"mode", "last"}});
}

void account_for_the_rest(Task task, const Decoder& decoder, const Places& places, Weights& weights) {
  for (int64_t index = 0; index < decoder.config.num_hidden_layers; ++index) {
    for (const std::string& buffer : decoder.names.buffers) {
      weights.dismiss(Places::within(places.body, text("{}.{}.{}", decoder.names.layers, index, buffer)));
    }
  }
  weights.dismiss(Places::within(places.body, "rotary_emb"));
  for (const std::string& module : decoder.names.unused) weights.dismiss(module);
  if (task != kTextGeneration) weights.dismiss(places.head);
  if (task != kTextClassification) {
    for (const char* module : kOtherHeads) weights.dismiss(module);
  }
  weights.check_all_accounted_for();
}

std::map<std::string, std::string> describe(Task task, const DecoderConfig& config) {
  std::map<std::string, std::string> metadata = {{"task", to_string(task)}};
  const std::pair<const char*, int64_t> sizes[] = {
      {"context_length", config.context_length()},
      {"num_hidden_layers", config.num_hidden_layers},
      {"num_attention_heads", config.num_attention_heads},
      {"num_key_value_heads", config.num_key_value_heads},
      {"head_size", config.head_dim},
      {"hidden_size", config.hidden_size},
      {"vocab_size", config.vocab_size},
  };
  for (const auto& [key, size] : sizes) metadata[key] = std::to_string(size);
  // Keys that were cached before a sequence outgrew this length were turned by other frequencies than it now needs.
  if (const auto& rotary = config.layers.front().rotary; rotary && rotary->long_frequencies) {
    metadata["cache_expires_after"] = std::to_string(*rotary->switch_at);
  }
  return metadata;
}

Model build_decoder(const Decoder& decoder, const Checkpoint& checkpoint) {
  const DecoderConfig& config = decoder.config;
  Weights weights = checkpoint.weights(decoder.names.base_prefix);
  const Places places(decoder.names, weights);
  const Task task = choose_task(checkpoint, decoder, weights, places);
  const Takes takes = inputs_for(task, checkpoint);
  if (decoder.bidirectional && takes != Takes::kNothing) {
    fail("a model with use_bidirectional_attention can neither generate nor keep a past; use feature-extraction");
  }
  if (config.tie_word_embeddings && (task == kTextGeneration || !weights.has(places.word_table))) {
    weights.tie(places.head_table, places.word_table);
  }

  Builder b;
  const Module model(b, weights);
  const Decoded decoded = decode(decoder, places.body.empty() ? model : model[places.body], takes);
  if (task == kTextGeneration) {
    const ValueId logits = model[places.head].linear(decoded.hidden, config.vocab_size, /*bias=*/false);
    b.output("logits", ops::soft_capped(b, logits, config.final_logit_softcapping));
  } else if (task == kTextClassification) {
    const ValueId summary = last_token(b, checkpoint.config, decoded);
    b.output("logits", model[kClassifier].linear(summary, label_count(checkpoint.config), /*bias=*/false));
  } else {
    if (takes == Takes::kNothing && !checkpoint.layout.steps.empty()) {
      b.output("token_embeddings", decoded.hidden);
      b.output("sentence_embedding", embed_sentences(b, checkpoint.layout, decoded.hidden, decoded.mask));
    }
    b.output("last_hidden_state", decoded.hidden);
  }
  for (const auto& [name, value] : decoded.presents) b.output(name, value);

  account_for_the_rest(task, decoder, places, weights);
  return {.parts = {{.graph = b.finish()}}, .metadata = describe(task, config)};
}

}  // namespace

std::vector<Architecture> decoder_architectures() {
  std::vector<Architecture> all;
  for (const Listed& listed : kDecoders) {
    const auto define = listed.define;
    all.push_back(
        {listed.model_type, listed.tokenizer_class,
         [define](const Config& settings) { return define(settings).config.context_length(); },
         [define](const Checkpoint& checkpoint) { return build_decoder(define(checkpoint.config), checkpoint); },
         listed.remote_code_is_upstream});
  }
  return all;
}

}  // namespace burnish::models
