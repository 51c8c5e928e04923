#pragma once

#include <filesystem>

#include "formats/shards.h"

namespace burnish {

/// The state dict that torch.save wrote, as views of the mapped file in their stored types. Tensors that are the same
/// view of one storage are one constant. No pickled code runs: a file that holds anything but tensors is refused.
NamedConstants read_pytorch(const std::filesystem::path& path);

}  // namespace burnish
