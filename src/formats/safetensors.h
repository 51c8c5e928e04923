#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "ir/constant.h"

namespace burnish {

using NamedConstants = std::map<std::string, ConstantPtr>;

/// Views of the mapped file, in their stored types. Only the header is read, and it must account for every byte.
NamedConstants read_safetensors(const std::filesystem::path& path);

/// The tensors of all the shards that a model.safetensors.index.json lists.
NamedConstants read_sharded_safetensors(const std::filesystem::path& index);

}  // namespace burnish
