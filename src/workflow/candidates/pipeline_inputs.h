#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "workflow/job/project.h"

namespace burnish {

/// The texts of `--data`. Fails on arrays, which cannot be for several parts at once.
std::vector<std::string> read_prompts(const DataSource& data);

/// Gives each part its `calls`. With `by_generating` they are those of the baseline's own pictures, and one of these
/// is returned; else, and where that fails or would not fit in memory, they are made up.
std::optional<Picture> supply_calls(Host& host, Project& project, const std::vector<std::string>& prompts,
                                    bool by_generating, const std::filesystem::path& scratch, Progress& progress);

}  // namespace burnish
