#include "runtime/gpu/drivers/drivers.h"

#include <array>

#include "runtime/gpu/drivers/libraries.h"
#include "runtime/gpu/drivers/module_device.h"

namespace burnish::gpu {
namespace {

// These are the driver API's own.
enum Attribute : int { kProcessors = 16, kMajor = 75, kMinor = 76 };
constexpr int kMostDynamicSharedBytes = 8;

struct LaunchAttribute {
  int id = 6;  // The launch may overlap the one before it, until its kernel waits for that.
  alignas(8) std::array<int, 16> value = {1};
};

struct LaunchConfig {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  void* stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

class Cuda : public ModuleDevice {
 public:
  explicit Cuda(int index)
      : ModuleDevice(load_vendor_library({"libcuda.so.1"}, "it comes with NVIDIA's driver"),
                     {"cuMemAlloc_v2", "cuMemFree_v2", "cuMemHostAlloc", "cuMemFreeHost", "cuMemcpyHtoDAsync_v2",
                      "cuMemcpyDtoHAsync_v2", "cuStreamCreate", "cuStreamDestroy_v2", "cuStreamSynchronize",
                      "cuModuleLoadData", "cuModuleGetFunction", "cuStreamBeginCapture_v2", "cuStreamEndCapture",
                      "cuGraphInstantiateWithFlags", "cuGraphLaunch", "cuGraphDestroy", "cuGraphExecDestroy"}) {
    call("cuInit", 0U);
    int count = 0;
    call("cuDeviceGetCount", &count);
    check_device_index(index, count);
    int device = 0;
    call("cuDeviceGet", &device, index);
    const auto attribute = [&](Attribute which) {
      int value = 0;
      call("cuDeviceGetAttribute", &value, which, device);
      return value;
    };
    std::array<char, 256> name{};
    call("cuDeviceGetName", name.data(), int{name.size() - 1}, device);
    facts_ = {{Api::kCuda, text("sm_{}{}", attribute(kMajor), attribute(kMinor))}, name.data(), attribute(kProcessors)};
    overlaps_launches_ = facts_.target.compute_capability() >= 90;
    call("cuDevicePrimaryCtxRetain", &context_, device);
  }

 private:
  int enter() override { return push_(context_); }

  void leave(int status_of_entering) override {
    void* own = nullptr;
    if (status_of_entering == 0) pop_(&own);
  }

  std::string describe(int status) const override {
    const char* words = nullptr;
    library_.function<int(int, const char**)>("cuGetErrorString")(status, &words);
    return words != nullptr ? words : text("error {}", status);
  }

  Function load(const Source& source, const StoredCode& stored) override {
    Function function = ModuleDevice::load(source, stored);
    const Current current(*this);
    call("cuFuncSetAttribute", function, kMostDynamicSharedBytes, source.shared_bytes);
    return function;
  }

  void launch(const Launch& launch, void** arguments, void* stream) override {
    LaunchAttribute overlapping;
    const LaunchConfig config{{static_cast<unsigned>(launch.blocks), 1, 1},
                              {static_cast<unsigned>(launch.threads), 1, 1},
                              static_cast<unsigned>(launch.shared_bytes),
                              stream,
                              &overlapping,
                              overlaps_launches_ ? 1U : 0U};
    check(launch_(&config, launch.function, arguments, nullptr), "cuLaunchKernelEx");
  }

  using Launcher = int(const LaunchConfig*, void*, void**, void**);

  int (*push_)(void*) = library_.function<int(void*)>("cuCtxPushCurrent_v2");
  int (*pop_)(void**) = library_.function<int(void**)>("cuCtxPopCurrent_v2");
  Launcher* launch_ = library_.function<Launcher>("cuLaunchKernelEx");
  void* context_ = nullptr;
  bool overlaps_launches_ = false;
};

}  // namespace

std::unique_ptr<Device> open_cuda(int index) { return std::make_unique<Cuda>(index); }

}  // namespace burnish::gpu
