#pragma once

#include <string>

#include "pipelines/tokens/config.h"

namespace burnish {

/// The model's rules with a caller's options. Fails, naming it, on an option that is out of range.
TokenRules rules_for(const GenerationConfig& config, const TokenModel& model, const GenerationOptions& options);

/// What those rules leave out of the model's settings, as a warning. Empty if nothing.
std::string unfollowed_settings(const GenerationConfig& config, const GenerationOptions& options, bool samples);

}  // namespace burnish
