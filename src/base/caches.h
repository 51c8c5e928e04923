#pragma once

#include <cstdint>

namespace burnish {

/// Of one core, within the range that kernels' blocking is meant for. 1 MB where the system does not say.
int64_t second_cache_bytes();

}  // namespace burnish
