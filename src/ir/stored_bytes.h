#pragma once

#include <cstdint>
#include <span>

#include "ir/model.h"

namespace burnish {

/// The bytes of the parts' constants, each counted once. Of a sparse one, only what is not zero counts.
int64_t distinct_weight_bytes(std::span<const Part> parts);

}  // namespace burnish
