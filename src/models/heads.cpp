#include "models/heads.h"

namespace burnish::models {
namespace {

using enum Task;

// Most telling first: a text classifier's tensors may include a token classifier's.
constexpr Task kTasksWithHeads[] = {kTextClassification, kTokenClassification, kQuestionAnswering, kFillMask};

std::vector<std::string> head_modules(Task task, const Family& family) {
  switch (task) {
    case kTextClassification: return {family.text_head.output, family.text_head.summary};
    case kTokenClassification: return {"classifier"};
    case kQuestionAnswering: return {"qa_outputs"};
    case kFillMask: return {family.mask_head.dense, family.mask_head.norm};
    default: break;
  }
  return {};
}

std::optional<std::string> missing_tensor(Task task, const Family& family, const Weights& weights) {
  for (const std::string& module : head_modules(task, family)) {
    if (!weights.has(module + ".weight")) return module + ".weight";
  }
  return std::nullopt;
}

Task own_task(const std::string& saved_as, const Family& family, const Weights& weights) {
  if (const std::optional<Task> task = task_of_class(saved_as)) return *task;
  if (saved_as.contains("For")) {
    fail("the head of {} is not supported; the task feature-extraction gives the encoder without it", saved_as);
  }
  for (const Task task : kTasksWithHeads) {
    if (!missing_tensor(task, family, weights)) return task;
  }
  return kFeatureExtraction;
}

ValueId predict_masked(const MaskHead& head, const EncoderConfig& config, const Module& model, ValueId hidden) {
  const ValueId x = activate(model.builder(), model[head.dense].linear(hidden, config.embedding_width()),
                             head.activation.value_or(config.hidden_act));
  return model[head.output].linear(model[head.norm].layer_norm(x, config.layer_norm_eps), config.vocab_size);
}

}  // namespace

Task choose_task(std::optional<Task> wanted, const Family& family, const Config& config, const Weights& weights) {
  const std::string saved_as = saved_class(config);
  const Task task = wanted ? *wanted : own_task(saved_as, family, weights);
  if (const std::optional<std::string> missing = missing_tensor(task, family, weights)) {
    fail("the checkpoint has no head for {}: it lacks the tensor '{}'; the task feature-extraction needs none", task,
         *missing);
  }
  // These heads share their tensors' names, so that only the class tells which of them was trained.
  const bool classifies = task == kTextClassification || task == kTokenClassification;
  const bool names_classifier = saved_as.ends_with("Classification") || saved_as.ends_with("ForMultipleChoice");
  if (classifies && names_classifier && task_of_class(saved_as).value_or(kFeatureExtraction) != task) {
    fail("the checkpoint has no head for {}: its classifier is that of {}", task, saved_as);
  }
  return task;
}

void tie_mask_head(const Family& family, const Config& config, Weights& weights) {
  const MaskHead& head = family.mask_head;
  if (config["tie_word_embeddings"].flag(true))
    weights.tie(head.output + ".weight", "embeddings.word_embeddings.weight");
  if (!head.bias_alias.empty()) weights.tie(head.output + ".bias", head.bias_alias);
}

void add_head(Task task, const Family& family, const Config& config, const Module& model, ValueId hidden) {
  Builder& b = model.builder();
  b.set_scope("head");
  switch (task) {
    case kFeatureExtraction: b.output("last_hidden_state", hidden); break;
    case kTextClassification: {
      const TextHead& head = family.text_head;
      const ValueId summary = summarize(model[head.summary], hidden, head.activation);
      b.output("logits", model[head.output].linear(summary, label_count(config)));
      break;
    }
    case kTokenClassification: b.output("logits", model["classifier"].linear(hidden, label_count(config))); break;
    case kQuestionAnswering: {
      const ValueId both = model["qa_outputs"].linear(hidden, 2);
      b.output("start_logits", b.select(both, 2, 0));
      b.output("end_logits", b.select(both, 2, 1));
      break;
    }
    case kFillMask:
      b.output("logits", predict_masked(family.mask_head, family.configure(config), model, hidden));
      break;
    default:
      refuse_task(task, config,
                  {kFeatureExtraction, kTextClassification, kTokenClassification, kQuestionAnswering, kFillMask});
  }
}

void dismiss_other_heads(Task task, const Family& family, Weights& weights) {
  for (const Task other : kTasksWithHeads) {
    if (other == task) continue;
    for (const std::string& module : head_modules(other, family)) {
      weights.dismiss(module + ".weight");
      weights.dismiss(module + ".bias");
    }
  }
  weights.dismiss(family.mask_head.output);
  weights.dismiss(family.mask_head.bias_alias);
  for (const std::string& module : family.unused_heads) weights.dismiss(module);
}

int64_t label_count(const Config& config) {
  const int64_t named = std::ssize(config["id2label"].members());
  return named > 0 ? named : config["num_labels"].size(2);
}

}  // namespace burnish::models
