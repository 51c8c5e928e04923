#pragma once

#include <filesystem>
#include <string>

namespace burnish {

/// Whether a model of this task, by Optimum's name, may write tokens.
bool generates(const std::string& task);

/// All that generating from ids needs of a folder's files, as a JSON object: its generation_config.json, or what
/// transformers takes instead, and under "model" the limits that its config.json or genai_config.json sets.
std::string generation_settings(const std::filesystem::path& folder);

}  // namespace burnish
