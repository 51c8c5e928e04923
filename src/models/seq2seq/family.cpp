#include "models/seq2seq/family.h"

#include <algorithm>
#include <limits>

#include "ir/seq2seq_parts.h"
#include "models/architecture.h"
#include "models/axes.h"
#include "models/sentence_steps.h"

namespace burnish::models {
namespace seq2seq {
namespace {

using enum Task;
using enum Stack::Role;

struct Listing {
  std::string_view model_type;
  std::string_view tokenizer_class;
  std::string_view base_prefix;
  std::unique_ptr<Family> (*define)(const Config&);
  Task task = kTextToText;
  /// Whether transformers and sentence-transformers take its encoder alone for features.
  bool encodes_alone = false;
};

constexpr Listing kFamilies[] = {
    {"bart", "BartTokenizer", "model", bart},
    {"marian", "MarianTokenizer", "model", marian},
    {"mt5", "T5Tokenizer", "transformer", mt5, kTextToText, true},
    {"t5", "T5Tokenizer", "transformer", t5, kTextToText, true},
    {"whisper", "WhisperTokenizer", "model", whisper, kSpeechRecognition},
};

Task choose_task(const Listing& listing, const Checkpoint& checkpoint) {
  const std::string saved_as = saved_class(checkpoint.config);
  // A model that was saved with no head has one all the same, in its table of tokens.
  if (saved_as.contains("For") && task_of_class(saved_as) != listing.task) {
    fail("the head of {} is not supported; {} has the task {}", saved_as, listing.model_type, listing.task);
  }
  const Task task = checkpoint.task.value_or(saved_as.ends_with("EncoderModel") ? kFeatureExtraction : listing.task);
  if (task == listing.task || (task == kFeatureExtraction && listing.encodes_alone)) return task;
  if (listing.encodes_alone) refuse_task(task, checkpoint.config, {listing.task, kFeatureExtraction});
  refuse_task(task, checkpoint.config, {listing.task});
}

Part lone_encoder(Family& family, Weights& weights, const Layout& layout) {
  Builder b;
  Stack stack(b, family.sizes(), kEncoder, kSequenceAxis);
  const ValueId hidden = family.encode(Module(b, weights), stack);
  if (!layout.steps.empty()) {
    b.output("token_embeddings", hidden);
    b.output("sentence_embedding", embed_sentences(b, layout, hidden, stack.encoder_mask()));
  }
  b.output("last_hidden_state", hidden);
  for (const char* unused : {"decoder", "lm_head"}) weights.dismiss(unused);
  return {.graph = b.finish()};
}

std::vector<Part> all_parts(Family& family, Weights& weights, bool with_past) {
  std::vector<Part> parts;
  for (const auto& [name, role] :
       {std::pair(kEncoderPart, kEncoder), {kDecoderPart, kFirstStep}, {kCachedDecoderPart, kLaterStep}}) {
    if (role == kLaterStep && !with_past) break;
    Builder b;
    const Module model(b, weights);
    Stack stack(b, family.sizes(), role, kEncoderAxis);
    if (stack.decodes()) {
      b.output("logits", family.decode(model, stack));
    } else {
      b.output("last_hidden_state", family.encode(model, stack));
    }
    if (with_past) stack.give_presents();
    parts.push_back({.name = name, .graph = b.finish()});
  }
  return parts;
}

Model build(const Listing& listing, const Checkpoint& checkpoint) {
  const std::unique_ptr<Family> family = listing.define(checkpoint.config);
  const Task task = choose_task(listing, checkpoint);
  Weights weights = checkpoint.weights(listing.base_prefix);
  family->sort_out(weights);
  Model model{.metadata = {{"task", to_string(task)}}};
  if (task == kFeatureExtraction) {
    model.parts.push_back(lone_encoder(*family, weights, checkpoint.layout));
  } else {
    model.parts = all_parts(*family, weights, checkpoint.with_past);
    if (const auto positions = family->sizes().decoder.positions) {
      model.metadata["context_length"] = std::to_string(*positions);
    }
  }
  weights.check_all_accounted_for();
  return model;
}

int64_t longest_text(const Sizes& sizes) {
  return (sizes.features ? sizes.decoder : sizes.encoder).positions.value_or(std::numeric_limits<int32_t>::max());
}

}  // namespace

void tie_tables(Weights& weights, std::initializer_list<std::string> modules) {
  const auto* first =
      std::ranges::find_if(modules, [&](const auto& module) { return weights.has(module + ".weight"); });
  if (first == modules.end()) return;
  for (const std::string& module : modules) {
    if (module != *first) weights.tie(module + ".weight", *first + ".weight");
  }
}

}  // namespace seq2seq

std::vector<Architecture> encoder_decoder_architectures() {
  std::vector<Architecture> all;
  for (const seq2seq::Listing& listing : seq2seq::kFamilies) {
    all.push_back({listing.model_type, listing.tokenizer_class,
                   [&](const Config& config) { return seq2seq::longest_text(listing.define(config)->sizes()); },
                   [&](const Checkpoint& checkpoint) { return seq2seq::build(listing, checkpoint); }});
  }
  return all;
}

}  // namespace burnish::models
