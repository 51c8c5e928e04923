#pragma once

// What the formats of a checkpoint's weights share.
#include <filesystem>
#include <map>
#include <string>

#include "ir/constant.h"

namespace burnish {

using NamedConstants = std::map<std::string, ConstantPtr>;

/// The tensors of all the shards that an index such as model.safetensors.index.json lists.
NamedConstants read_shards(const std::filesystem::path& index, NamedConstants (*read)(const std::filesystem::path&));

/// Fails on the small text file that a clone without Git LFS has in place of the weights.
void refuse_lfs_pointer(const MappedFile& file);

}  // namespace burnish
