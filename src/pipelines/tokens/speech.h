#pragma once

// Whisper's loop: the language, the task, and recordings longer than a window.
#include <memory>
#include <optional>
#include <vector>

#include "pipelines/tokens/loop.h"

namespace burnish {

struct SpeechPrompt {
  /// What follows the start token: the language, if it is known, and the task.
  TokenIds ids;
  /// If any, the one that the first window makes likeliest comes before `ids`.
  TokenIds languages;
  /// Absent for a model that has none, which cannot take a long recording.
  std::optional<Timestamps> timestamps;
  /// Whether a short recording gets them too.
  bool always_timed = false;
};

/// Each recording is features [1, bins, frames] in float32. A row's prompt is filled in as it starts, and its new ids
/// have no stop token. A recording past one window gets timestamps, and its ids arrive a window at a time; the rules
/// then hold for each window.
std::unique_ptr<TokenLoop> transcribe(const TokenModel& model, std::vector<Tensor> recordings, SpeechPrompt prompt,
                                      TokenRules rules);

/// The frames that the encoder takes at once.
int64_t window_frames(const TokenModel& model);

}  // namespace burnish
