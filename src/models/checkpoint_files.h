#pragma once

#include <filesystem>
#include <vector>

namespace burnish {

/// Every file that building a checkpoint or an adapter may read, sorted. Weights in other formats are left out.
std::vector<std::filesystem::path> checkpoint_files(const std::filesystem::path& folder);

}  // namespace burnish
