#pragma once

#include <span>
#include <thread>

#include "ir/constant.h"

namespace burnish {

/// For work on `weights` in order, which is at the first. If that one is large, another thread brings the others into
/// the page cache, up to and with the next large one. It stops when the result goes, which `weights` must outlive.
[[nodiscard]] std::jthread read_ahead(std::span<const ConstantPtr> weights);

}  // namespace burnish
