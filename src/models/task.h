#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "models/config.h"

namespace burnish::models {

enum class Task : uint8_t {
  kFeatureExtraction,
  kTextClassification,
  kTokenClassification,
  kQuestionAnswering,
  kFillMask,
  kTextGeneration,
  kTextToText,
  kSpeechRecognition,
  kAudioClassification,
  kImageClassification,
  kZeroShotImageClassification,
};

/// Ends the name of a task whose decoder takes and gives a key-value cache.
constexpr std::string_view kWithPast = "-with-past";

/// Optimum's name.
std::string to_string(Task task);

/// By Optimum's name or a synonym, with or without `kWithPast`, and absent for "" and "auto". Fails, listing the tasks,
/// on any other.
std::optional<Task> parse_task(std::string_view name);

/// Fails, saying that the config's architecture has only the `supported` tasks.
[[noreturn]] void refuse_task(Task task, const Config& config, std::initializer_list<Task> supported);

/// The class that saved the checkpoint, such as "BertForMaskedLM", or empty.
std::string saved_class(const Config& config);

/// Absent for a class that is not known by its name.
std::optional<Task> task_of_class(std::string_view name);

}  // namespace burnish::models
