#pragma once

// Models of images and sound, and what their builders share.
#include <initializer_list>
#include <string_view>

#include "models/architecture.h"
#include "models/heads.h"

namespace burnish::models {

// Each is defined in the file of its name, or in clip.cpp.
Architecture clip();
Architecture clip_text_model();
Architecture clip_vision_model();
Architecture dinov2();
Architecture resnet();
Architecture vit();
Architecture wav2vec2();

/// As the `check` of a model that takes no text.
template <auto Read>
int64_t check_config(const Config& config) {
  Read(config);
  return 0;
}

/// A list of positive numbers that is not empty.
Integers read_sizes(const Config& setting, Integers fallback);

/// A task other than feature extraction, and a tensor that only its head has.
struct MediaHead {
  Task task;
  std::string_view tensor;
};

/// The task that is wanted, or else the one that the checkpoint was saved for. Fails when it has no head for that.
Task choose_media_task(const Checkpoint& checkpoint, const Weights& weights, std::initializer_list<MediaHead> heads);

/// Fails when a tensor is left that is in none of the `unused` modules.
Model finish_model(Builder& b, Task task, Weights& weights, std::initializer_list<const char*> unused);

}  // namespace burnish::models
