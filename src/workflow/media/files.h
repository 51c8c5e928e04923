#pragma once

#include <filesystem>
#include <vector>

#include "workflow/media/preprocessor.h"

namespace burnish {

/// The images or the audio files in a folder and below it, by their extensions, sorted. Hidden files and folders are
/// left out. Fails when there are none.
std::vector<std::filesystem::path> media_files(const std::filesystem::path& folder, Medium medium);

}  // namespace burnish
