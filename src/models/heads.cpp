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
    case kQuestionAnswering: return {family.span_head};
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

ValueId head_input(Task task, const Family& family, const EncoderConfig& config, const Module& model, ValueId hidden,
                   ValueId mask) {
  if (family.prepare_head != nullptr) return family.prepare_head(task, model, config, hidden, mask);
  if (task == kTextClassification)
    return summarize(model[family.text_head.summary], hidden, family.text_head.activation);
  if (task != kFillMask) return hidden;
  const MaskHead& head = family.mask_head;
  const ValueId x = activate(model.builder(), model[head.dense].linear(hidden, config.embedding_width()),
                             head.activation.value_or(config.hidden_act));
  return model[head.norm].layer_norm(x, config.layer_norm_eps);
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
  const auto uses_classifier = [&](std::optional<Task> each) {
    return each == kTextClassification || each == kTokenClassification ||
           (each == kQuestionAnswering && family.span_head == "classifier");
  };
  const bool classifies = uses_classifier(task);
  const bool names_classifier = saved_as.ends_with("Classification") || saved_as.ends_with("ForMultipleChoice") ||
                                uses_classifier(task_of_class(saved_as));
  if (classifies && names_classifier && task_of_class(saved_as).value_or(kFeatureExtraction) != task) {
    fail("the checkpoint has no head for {}: its classifier is that of {}", task, saved_as);
  }
  return task;
}

void tie_mask_head(const Family& family, const Config& config, Weights& weights) {
  const MaskHead& head = family.mask_head;
  if (head.is_always_tied || config["tie_word_embeddings"].flag(true))
    weights.tie(head.output + ".weight", family.word_table + ".weight");
  if (!head.bias_alias.empty()) weights.tie(head.output + ".bias", head.bias_alias);
}

void add_head(Task task, const Family& family, const EncoderConfig& encoder, const Module& model, ValueId hidden,
              ValueId mask) {
  Builder& b = model.builder();
  const Config& config = *encoder.settings;
  const auto project = [&](const std::string& module, int64_t outputs, bool bias = true) {
    return model[module].linear(head_input(task, family, encoder, model, hidden, mask), outputs, bias);
  };
  b.set_scope("head");
  switch (task) {
    case kFeatureExtraction: b.output("last_hidden_state", hidden); break;
    case kTextClassification: b.output("logits", project(family.text_head.output, label_count(config))); break;
    case kTokenClassification: b.output("logits", project("classifier", label_count(config))); break;
    case kQuestionAnswering: {
      const ValueId both = project(family.span_head, 2);
      b.output("start_logits", b.select(both, 2, 0));
      b.output("end_logits", b.select(both, 2, 1));
      break;
    }
    case kFillMask:
      b.output("logits", project(family.mask_head.output, encoder.vocab_size, family.mask_head.has_bias));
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
