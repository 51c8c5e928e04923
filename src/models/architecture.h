#pragma once

// Every supported `model_type`, and what its builder is given.
#include <filesystem>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "ir/model.h"
#include "models/layout.h"
#include "models/task.h"
#include "models/weights.h"

namespace burnish::models {

/// A checkpoint, and what is wanted of it.
struct Checkpoint {
  Layout layout;
  Config config;
  /// Absent for the one that it was saved for.
  std::optional<Task> task;
  /// As in Optimum, false only where a task was named without `kWithPast`.
  bool with_past = true;
  std::filesystem::path adapter;

  /// Its tensors, with the adapter merged in.
  Weights weights(std::string_view base_prefix) const;
};

struct Architecture {
  std::string_view model_type;
  /// For a folder whose tokenizer_config.json names none.
  std::string_view tokenizer_class;
  /// Reads the config as `build` does, and fails where that would. Gives the most tokens that a text may have.
  std::function<int64_t(const Config&)> check;
  /// Sets the metadata's "task".
  std::function<Model(const Checkpoint&)> build;
  /// Whether its checkpoints name, in `auto_map`, code that transformers has since taken in.
  bool remote_code_is_upstream = false;
};

// Each is defined in the folder of its kind, which for text encoders is this one.
std::vector<Architecture> media_architectures();
std::vector<Architecture> text_encoder_architectures();
std::vector<Architecture> decoder_architectures();
std::vector<Architecture> encoder_decoder_architectures();

/// By the config's model_type. Fails, listing the supported ones, when there is none.
const Architecture& architecture_of(const Config& config);
/// Null when there is none.
const Architecture* find_architecture(const Config& config);

}  // namespace burnish::models
