#pragma once

#include <initializer_list>
#include <string_view>

#include "base/shared_library.h"

namespace burnish::gpu {

/// The first of `names` that loads: from the folders in BURNISH_GPU_LIBRARIES, from the system, or from where toolkits
/// and NVIDIA's Python packages are installed. Files beside it that start with `companion` are loaded first. Fails with
/// the names and `advice`.
SharedLibrary load_vendor_library(std::initializer_list<std::string_view> names, std::string_view advice,
                                  std::string_view companion = "");

}  // namespace burnish::gpu
