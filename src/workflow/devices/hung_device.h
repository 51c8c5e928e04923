#pragma once

#include <optional>
#include <string>

#include "base/error.h"

namespace burnish {

/// What happened and what to do about it, where a failure on a device is a worker's Timeout or a driver's report that
/// it reset the GPU.
std::optional<std::string> explain_hang(const Error& failure);

}  // namespace burnish
