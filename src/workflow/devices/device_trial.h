#pragma once

#include <string>

#include "workflow/devices/device.h"

namespace burnish {

/// Starts the device's provider in a worker, and runs a small model there. Returns what went wrong, a crash or a hang
/// too, or what would bring a provider that is missing; else nothing.
std::string try_device(Host& host, const Device& device, double timeout_seconds);

}  // namespace burnish
