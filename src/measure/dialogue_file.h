#pragma once

// JSON Lines in the forms that language models are tuned on.
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "measure/data_file.h"

namespace burnish {

struct DialogueRow {
  int64_t line = 0;
  /// A JSON list of objects with a "role" and a "content". Empty for a row of plain text.
  std::string messages;
  /// A JSON object of what else a chat template is given, such as "tools".
  std::string variables = "{}";
  std::string text;
};

/// Rows of `messages`, of ShareGPT's `conversations`, or of a `prompt` and a `completion`, among which may be plain
/// texts. Absent for a file that has none of the first three, which `read_data_file` reads. A failure names the line.
std::optional<std::vector<DialogueRow>> read_dialogue_file(const DataSource& source);

}  // namespace burnish
