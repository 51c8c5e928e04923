#pragma once

#include <string>
#include <string_view>

#include "workflow/generation/writer.h"

namespace burnish {

/// Prints a model's words on stdout: as they are, but on a terminal without their control characters. False when the
/// reader has left.
bool show_text(std::string_view words);

/// A line that says how many tokens came, how fast, and what cut them short.
std::string describe_pace(const TextGeneration& generation);

}  // namespace burnish
