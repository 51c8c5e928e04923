#include "runtime/gpu/drivers/drivers.h"

#include <algorithm>
#include <array>

#include "base/memory.h"
#include "runtime/gpu/drivers/libraries.h"

namespace burnish::gpu {
namespace {

// These are OpenCL's own.
constexpr uint64_t kCpus = 1 << 1;
constexpr uint64_t kGpus = 1 << 2;
constexpr uint64_t kAllDevices = 0xFFFFFFFF;
constexpr uint64_t kReadWrite = 1;
enum Query : unsigned {
  kKind = 0x1000,
  kProcessors = 0x1002,
  kLocalBytes = 0x1023,
  kName = 0x102B,
  kBuildLog = 0x1183
};

class OpenCl : public Device {
 public:
  explicit OpenCl(int index)
      : library_(load_vendor_library({"libOpenCL.so.1"}, "it comes with an OpenCL driver, such as PoCL")) {
    const std::vector<void*> devices = list_devices();
    check_device_index(index, std::ssize(devices));
    device_ = devices[index];
    facts_ = {{Api::kOpenCl}, info<std::array<char, 1024>>(kName).data(), info<int>(kProcessors)};
    if (info<int64_t>(kLocalBytes) < facts_.target.shared_bytes()) {
      fail("{} has less than {} bytes of local memory", facts_.name, facts_.target.shared_bytes());
    }
    context_ = create("clCreateContext", nullptr, 1U, &device_, nullptr, nullptr);
  }

  Memory allocate(int64_t bytes) override {
    return owned(create("clCreateBuffer", context_, kReadWrite, std::max<size_t>(bytes, 1), nullptr),
                 "clReleaseMemObject");
  }

  Memory allocate_pinned(int64_t bytes) override { return burnish::allocate(bytes); }
  std::unique_ptr<Stream> new_stream() override { return std::make_unique<Queue>(*this); }

 private:
  class Queue : public Stream {
   public:
    explicit Queue(OpenCl& device)
        : device_(device),
          handle_(device.owned(device.create("clCreateCommandQueue", device.context_, device.device_, uint64_t{0}),
                               "clReleaseCommandQueue")) {}

    void upload(Buffer to, const void* from, int64_t bytes) override { copy("clEnqueueWriteBuffer", to, from, bytes); }
    void download(void* to, Buffer from, int64_t bytes) override { copy("clEnqueueReadBuffer", from, to, bytes); }
    void finish() override { device_.call("clFinish", handle_.get()); }

    void launch(const Launch& launch) override {
      // A kernel holds its arguments, whichever queue they are for.
      const std::scoped_lock lock(device_.launching_);
      for (unsigned position = 0; const Argument& argument : launch.arguments) {
        check(device_.set_argument_(launch.function, position++, argument.size(), argument.address()),
              "clSetKernelArg");
      }
      const size_t local = launch.threads;
      const size_t global = launch.blocks * local;
      device_.call("clEnqueueNDRangeKernel", handle_.get(), launch.function, 1U, nullptr, &global, &local, 0U, nullptr,
                   nullptr);
    }

   private:
    void copy(const char* name, Buffer buffer, const void* host, size_t bytes) {
      if (bytes > 0) device_.call(name, handle_.get(), buffer, 0U, size_t{0}, bytes, host, 0U, nullptr, nullptr);
    }

    OpenCl& device_;
    Memory handle_;
  };

  static void check(int status, const char* name) {
    if (status != 0) fail("{} failed with OpenCL's error {}", name, status);
  }

  template <class... Values>
  int status_of(const char* name, Values... values) const {
    return library_.function<int(Values...)>(name)(values...);
  }

  template <class... Values>
  void call(const char* name, Values... values) const {
    check(status_of(name, values...), name);
  }

  template <class... Values>
  void* create(const char* name, Values... values) const {
    int status = 0;
    void* made = library_.function<void*(Values..., int*)>(name)(values..., &status);
    check(status, name);
    return made;
  }

  Memory owned(void* handle, const char* release) const { return {handle, library_.function<int(void*)>(release)}; }

  template <class Value>
  Value info(Query query) const {
    Value value{};
    call("clGetDeviceInfo", device_, query, sizeof(value), &value, nullptr);
    return value;
  }

  // A loader with no driver, and a platform with no such device, report a failure and list nothing.
  std::vector<void*> list_devices() const {
    constexpr unsigned kMost = 64;
    const auto listed = [&](const char* name, auto... values) {
      std::vector<void*> handles(kMost);
      unsigned count = 0;
      handles.resize(status_of(name, values..., kMost, handles.data(), &count) == 0 ? std::min(count, kMost) : 0);
      return handles;
    };
    std::vector<void*> devices;
    for (const uint64_t kind : {kGpus, kAllDevices}) {
      for (void* platform : listed("clGetPlatformIDs")) {
        std::ranges::copy_if(listed("clGetDeviceIDs", platform, kind), std::back_inserter(devices),
                             [&](void* device) { return std::ranges::count(devices, device) == 0; });
      }
    }
    return devices;
  }

  // Drivers keep their own caches of what they have compiled.
  Function load(const Source& source, const StoredCode& /*stored*/) override {
    const std::string whole = source.for_api(Api::kOpenCl);
    const char* start = whole.c_str();
    const Memory program =
        owned(create("clCreateProgramWithSource", context_, 1U, &start, nullptr), "clReleaseProgram");
    const std::string options = text("-cl-std=CL1.2 -w -DON_CPU={:d}", (info<uint64_t>(kKind) & kCpus) != 0);
    if (status_of("clBuildProgram", program.get(), 1U, &device_, options.c_str(), nullptr, nullptr) != 0) {
      std::string log(1 << 20, '\0');
      status_of("clGetProgramBuildInfo", program.get(), device_, kBuildLog, log.size() - 1, log.data(), nullptr);
      fail("{} cannot compile a kernel: {:.2000}", facts_.name, log.c_str());
    }
    return create("clCreateKernel", program.get(), "run");
  }

  using Setter = int(void*, unsigned, size_t, const void*);

  SharedLibrary library_;
  Setter* set_argument_ = library_.function<Setter>("clSetKernelArg");
  void* device_ = nullptr;
  void* context_ = nullptr;
  std::mutex launching_;
};

}  // namespace

std::unique_ptr<Device> open_opencl(int index) { return std::make_unique<OpenCl>(index); }

}  // namespace burnish::gpu
