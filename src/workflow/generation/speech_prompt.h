#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "pipelines/tokens/config.h"
#include "pipelines/tokens/speech.h"

namespace burnish {

/// The one that transformers would give Whisper. Fails on a language or a task that the model lacks.
SpeechPrompt speech_prompt(const GenerationConfig& config, const GenerationOptions& options);

/// The code of the language that a prompt names, or empty.
std::string language_of(const GenerationConfig& config, std::span<const int64_t> prompt);

}  // namespace burnish
