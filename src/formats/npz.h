#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "base/tensor.h"

namespace burnish {

/// The arrays of a NumPy .npz file, in its order.
std::vector<NamedTensor> read_npz(const std::filesystem::path& path);
Tensor read_npy(const std::filesystem::path& path);

void write_npz(std::span<const NamedTensor> arrays, const std::filesystem::path& path);

}  // namespace burnish
