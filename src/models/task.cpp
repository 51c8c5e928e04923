#include "models/task.h"

#include <algorithm>

namespace burnish::models {
namespace {

struct TaskNames {
  Task task;
  std::string_view name;
  std::vector<std::string_view> synonyms;
  std::vector<std::string_view> class_endings;
};

const TaskNames kTasks[] = {
    {Task::kFeatureExtraction,
     "feature-extraction",
     {"default", "sentence-similarity", "pretraining"},
     {"Model", "ForPreTraining"}},
    {Task::kTextClassification,
     "text-classification",
     {"sequence-classification", "zero-shot-classification", "text-ranking"},
     {"ForSequenceClassification"}},
    {Task::kTokenClassification, "token-classification", {}, {"ForTokenClassification"}},
    {Task::kQuestionAnswering, "question-answering", {}, {"ForQuestionAnswering"}},
    {Task::kFillMask, "fill-mask", {"masked-lm"}, {"ForMaskedLM"}},
};

}  // namespace

std::string to_string(Task task) { return std::string(std::ranges::find(kTasks, task, &TaskNames::task)->name); }

std::optional<Task> parse_task(std::string_view name) {
  if (name.empty() || name == "auto") return std::nullopt;
  std::vector<std::string_view> supported;
  for (const TaskNames& names : kTasks) {
    if (names.name == name || std::ranges::count(names.synonyms, name) > 0) return names.task;
    supported.push_back(names.name);
  }
  fail("the task '{}' is not supported; supported: {}", name, join(supported));
}

std::string saved_class(const Config& config) {
  const std::vector<Config> classes = config["architectures"].items();
  return classes.empty() ? "" : classes.front().string();
}

std::optional<Task> task_of_class(std::string_view name) {
  for (const TaskNames& names : kTasks) {
    if (std::ranges::any_of(names.class_endings, [&](auto ending) { return name.ends_with(ending); }))
      return names.task;
  }
  return std::nullopt;
}

}  // namespace burnish::models
