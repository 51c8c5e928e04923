#include "runtime/gpu/drivers/drivers.h"

#include "runtime/gpu/drivers/libraries.h"
#include "runtime/gpu/drivers/module_device.h"

namespace burnish::gpu {
namespace {

constexpr int kProcessorsAttribute = 63;

class Hip : public ModuleDevice {
 public:
  explicit Hip(int index)
      : ModuleDevice(load_vendor_library({"libamdhip64.so.7", "libamdhip64.so.6"}, "it is a part of ROCm"),
                     {"hipMalloc", "hipFree", "hipHostMalloc", "hipHostFree", "hipMemcpyHtoDAsync",
                      "hipMemcpyDtoHAsync", "hipStreamCreateWithFlags", "hipStreamDestroy", "hipStreamSynchronize",
                      "hipModuleLoadData", "hipModuleGetFunction", "hipStreamBeginCapture", "hipStreamEndCapture",
                      "hipGraphInstantiateWithFlags", "hipGraphLaunch", "hipGraphDestroy", "hipGraphExecDestroy"}),
        index_(index) {
    int count = 0;
    call("hipGetDeviceCount", &count);
    check_device_index(index, count);
    call("hipDeviceGetAttribute", &facts_.processors, kProcessorsAttribute, index);
    // The properties start with the name. The architecture is found by its spelling, so that no more of their layout
    // is relied on.
    constexpr size_t kNameBytes = 256;
    std::string properties(8192, '\0');
    call("hipGetDevicePropertiesR0600", properties.data(), index);
    const size_t start = properties.find("gfx", kNameBytes);
    if (start == std::string::npos) fail("its driver does not name an AMD architecture");
    const size_t end = properties.find_first_of(std::string_view(":\0", 2), start);
    facts_.target = {Api::kHip, properties.substr(start, end - start)};
    facts_.name = properties.substr(0, properties.find('\0'));
  }

 private:
  int enter() override {
    int earlier = index_;
    get_device_(&earlier);
    if (earlier != index_) set_device_(index_);
    return earlier;
  }

  void leave(int earlier) override {
    if (earlier != index_) set_device_(earlier);
  }

  std::string describe(int status) const override {
    return library_.function<const char*(int)>("hipGetErrorString")(status);
  }

  // Its kernels declare their own shared memory.
  void launch(const Launch& launch, void** arguments, void* stream) override {
    check(launch_(launch.function, launch.blocks, 1, 1, launch.threads, 1, 1, 0, stream, arguments, nullptr),
          "hipModuleLaunchKernel");
  }

  using Launcher = int(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void**,
                       void**);

  int index_;
  int (*get_device_)(int*) = library_.function<int(int*)>("hipGetDevice");
  int (*set_device_)(int) = library_.function<int(int)>("hipSetDevice");
  Launcher* launch_ = library_.function<Launcher>("hipModuleLaunchKernel");
};

}  // namespace

std::unique_ptr<Device> open_hip(int index) { return std::make_unique<Hip>(index); }

}  // namespace burnish::gpu
