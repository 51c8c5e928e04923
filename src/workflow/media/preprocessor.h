#pragma once

#include <cstdint>
#include <filesystem>

#include "models/config.h"

namespace burnish {

enum class Medium : uint8_t { kImage, kAudio };

/// How a folder says to prepare inputs: a section of processor_config.json, or else preprocessor_config.json. Absent
/// when it has neither.
models::Config find_preprocessor(const std::filesystem::path& folder, Medium medium);
/// The same, and fails when it is absent.
models::Config read_preprocessor(const std::filesystem::path& folder, Medium medium);

}  // namespace burnish
