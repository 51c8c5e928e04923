#pragma once

#include <filesystem>

namespace burnish {

/// BURNISH_CACHE, else `burnish` in the user's cache folder.
std::filesystem::path usual_cache_folder();

}  // namespace burnish
