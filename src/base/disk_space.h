#pragma once

#include <cstdint>
#include <filesystem>

namespace burnish {

/// Fails when the disk that holds `path`, or would hold it, has fewer than `bytes` free.
void check_disk_space(const std::filesystem::path& path, int64_t bytes);

}  // namespace burnish
