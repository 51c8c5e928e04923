#include "models/media/families.h"

#include <algorithm>

namespace burnish::models {
namespace {

Task own_task(const std::string& saved_as, const Weights& weights, std::initializer_list<MediaHead> heads) {
  if (const std::optional<Task> task = task_of_class(saved_as)) return *task;
  if (saved_as.contains("For")) {
    fail("the head of {} is not supported; the task feature-extraction gives the model without it", saved_as);
  }
  const auto stored =
      std::ranges::find_if(heads, [&](const MediaHead& head) { return weights.has(std::string(head.tensor)); });
  return stored != heads.end() ? stored->task : Task::kFeatureExtraction;
}

}  // namespace

Integers read_sizes(const Config& setting, Integers fallback) {
  if (!setting.present()) return fallback;
  Integers sizes;
  for (const Config& item : setting.items()) sizes.push_back(item.size());
  if (sizes.empty()) setting.refuse();
  return sizes;
}

Task choose_media_task(const Checkpoint& checkpoint, const Weights& weights, std::initializer_list<MediaHead> heads) {
  if (!checkpoint.layout.steps.empty()) {
    fail("sentence-transformers' modules are not supported after {}", checkpoint.config["model_type"].string());
  }
  const Task task = checkpoint.task ? *checkpoint.task : own_task(saved_class(checkpoint.config), weights, heads);
  if (task == Task::kFeatureExtraction) return task;
  std::vector<Task> supported = {Task::kFeatureExtraction};
  for (const MediaHead& head : heads) {
    supported.push_back(head.task);
    if (head.task != task) continue;
    if (weights.has(std::string(head.tensor))) return task;
    fail("the checkpoint has no head for {}: it lacks the tensor '{}'", task, head.tensor);
  }
  fail("the task '{}' is not supported for {}; supported: {}", task, checkpoint.config["model_type"].string(),
       join(supported));
}

Model finish_model(Builder& b, Task task, Weights& weights, std::initializer_list<const char*> unused) {
  for (const char* module : unused) weights.dismiss(module);
  weights.check_all_accounted_for();
  return {.parts = {{.graph = b.finish()}}, .metadata = {{"task", to_string(task)}}};
}

std::vector<Architecture> media_architectures() {
  return {clip(), clip_text_model(), clip_vision_model(), dinov2(), resnet(), vit(), wav2vec2()};
}

}  // namespace burnish::models
