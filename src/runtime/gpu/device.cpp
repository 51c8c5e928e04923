#include "runtime/gpu/device.h"

#include <array>
#include <utility>

#include "base/error.h"
#include "runtime/gpu/drivers/drivers.h"

namespace burnish::gpu {

Argument::Argument(int64_t number) {
  if (!std::in_range<int32_t>(number)) fail("the size {} is past the 32 bits that the GPU's kernels count in", number);
  const auto narrow = static_cast<int32_t>(number);
  std::memcpy(&bits_, &narrow, sizeof(narrow));
}

Function Device::function(const Source& source, const StoredCode& stored) {
  const std::scoped_lock lock(mutex_);
  Function& known = functions_[source.identity()];
  if (known == nullptr) known = load(source, stored);
  return known;
}

bool Device::passes(const Source& source, FunctionRef<bool()> test) {
  const std::scoped_lock lock(mutex_);
  const std::string identity = source.identity();
  if (const auto known = verdicts_.find(identity); known != verdicts_.end()) return known->second;
  const bool verdict = test();
  return verdicts_[identity] = verdict;
}

Device& open_device(const DeviceName& name) {
  static std::mutex mutex;
  // Never destroyed, since a driver may have shut down before this library does.
  static auto& devices = *new std::map<std::pair<Api, int>, std::unique_ptr<Device>>();
  const std::scoped_lock lock(mutex);
  std::unique_ptr<Device>& device = devices[{name.api, name.index}];
  constexpr std::array kDrivers = {open_cuda, open_hip, open_opencl};
  if (!device) {
    device = with_context(text("the device {} is not here", name.api),
                          [&] { return kDrivers[static_cast<size_t>(name.api)](name.index); });
  }
  return *device;
}

}  // namespace burnish::gpu
