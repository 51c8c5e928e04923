#pragma once

#include <filesystem>

#include "formats/shards.h"

namespace burnish {

/// Views of the mapped file, in their stored types. Only the header is read, and it must account for every byte.
NamedConstants read_safetensors(const std::filesystem::path& path);

}  // namespace burnish
