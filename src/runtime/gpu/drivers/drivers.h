#pragma once

#include "base/error.h"
#include "runtime/gpu/device.h"

namespace burnish::gpu {

std::unique_ptr<Device> open_cuda(int index);
std::unique_ptr<Device> open_hip(int index);
/// GPUs are numbered first, and then all other devices.
std::unique_ptr<Device> open_opencl(int index);

/// Fails unless there is a device of that number.
inline void check_device_index(int index, int64_t count) {
  if (index >= count) fail("its driver has {} devices, and none with the number {}", count, index);
}

}  // namespace burnish::gpu
