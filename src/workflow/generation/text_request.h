#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipelines/tokens/config.h"

namespace burnish {

struct TextRequest {
  /// Texts, or for a speech model the names of audio files.
  std::vector<std::string> prompts;
  /// They were given as audio, and suit no other model.
  bool are_audio = false;
  std::optional<std::string> system;
  /// Continues the prompts as they are, where a chat template would make each a user's message.
  bool raw = false;
  GenerationOptions options;
};

}  // namespace burnish
