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
     {"default", "sentence-similarity", "pretraining", "image-feature-extraction"},
     {"Model", "ForPreTraining"}},
    {Task::kTextClassification,
     "text-classification",
     {"sequence-classification", "zero-shot-classification", "text-ranking"},
     {"ForSequenceClassification"}},
    {Task::kTokenClassification, "token-classification", {}, {"ForTokenClassification"}},
    {Task::kQuestionAnswering, "question-answering", {}, {"ForQuestionAnswering"}},
    {Task::kFillMask, "fill-mask", {"masked-lm"}, {"ForMaskedLM"}},
    {Task::kTextGeneration, "text-generation", {"causal-lm"}, {"ForCausalLM", "LMHeadModel"}},
    {Task::kSpeechRecognition,
     "automatic-speech-recognition",
     {"speech2seq-lm", "audio-ctc"},
     {"WhisperForConditionalGeneration", "ForCTC"}},
    {Task::kTextToText,
     "text2text-generation",
     {"seq2seq-lm", "summarization", "translation"},
     {"ForConditionalGeneration", "MTModel", "WithLMHeadModel"}},
    {Task::kAudioClassification,
     "audio-classification",
     {},
     {"ForAudioClassification", "Wav2Vec2ForSequenceClassification"}},
    {Task::kImageClassification, "image-classification", {}, {"ForImageClassification"}},
    {Task::kZeroShotImageClassification, "zero-shot-image-classification", {}, {"CLIPModel"}},
};

}  // namespace

std::string to_string(Task task) { return std::string(std::ranges::find(kTasks, task, &TaskNames::task)->name); }

std::optional<Task> parse_task(std::string_view name) {
  if (name.empty() || name == "auto") return std::nullopt;
  if (name.ends_with(kWithPast)) name.remove_suffix(kWithPast.size());
  std::vector<std::string_view> supported;
  for (const TaskNames& names : kTasks) {
    if (names.name == name || std::ranges::count(names.synonyms, name) > 0) return names.task;
    supported.push_back(names.name);
  }
  fail("the task '{}' is not supported; supported: {}", name, join(supported));
}

void refuse_task(Task task, const Config& config, std::initializer_list<Task> supported) {
  fail("the task '{}' is not supported for {}; supported: {}", task, config["model_type"].string(), join(supported));
}

std::string saved_class(const Config& config) {
  const std::vector<Config> classes = config["architectures"].items();
  return classes.empty() ? "" : classes.front().string();
}

std::optional<Task> task_of_class(std::string_view name) {
  std::optional<Task> task;
  size_t longest = 0;
  for (const TaskNames& names : kTasks) {
    for (const std::string_view ending : names.class_endings) {
      if (!name.ends_with(ending) || ending.size() <= longest) continue;
      task = names.task;
      longest = ending.size();
    }
  }
  return task;
}

}  // namespace burnish::models
