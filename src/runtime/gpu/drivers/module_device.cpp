#include "runtime/gpu/drivers/module_device.h"

#include <algorithm>
#include <exception>

#include "base/error.h"

namespace burnish::gpu {

class ModuleDevice::ModuleStream : public Stream {
 public:
  explicit ModuleStream(ModuleDevice& device) : device_(device), names_(device.names_) {
    constexpr unsigned kNonBlocking = 1;
    const Current current(device);
    void* handle = nullptr;
    device.call(names_.create_stream, &handle, kNonBlocking);
    handle_ = device.owned(handle, names_.destroy_stream);
  }

  void upload(Buffer to, const void* from, int64_t bytes) override {
    if (bytes > 0) lend([&](void* stream) { device_.check(device_.upload_(to, from, bytes, stream), names_.upload); });
  }

  void download(void* to, Buffer from, int64_t bytes) override {
    if (bytes == 0) return;
    lend([&](void* stream) { device_.check(device_.download_(to, from, bytes, stream), names_.download); });
  }

  void launch(const Launch& launch) override {
    addresses_.resize(launch.arguments.size());
    std::ranges::transform(launch.arguments, addresses_.begin(), &Argument::address);
    lend([&](void* stream) { device_.launch(launch, addresses_.data(), stream); });
  }

  void finish() override {
    lend([&](void* stream) { device_.check(device_.synchronize_(stream), names_.synchronize); });
  }

  Replay record(std::function<void()> work) override {
    constexpr int kOtherThreadsGoOn = 2;
    const Current current(device_);
    device_.call(names_.begin_capture, handle_.get(), kOtherThreadsGoOn);
    std::exception_ptr failure;
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
    }
    void* graph = nullptr;
    device_.call(names_.end_capture, handle_.get(), &graph);
    const Memory owner = device_.owned(graph, names_.destroy_graph);
    if (failure) std::rethrow_exception(failure);
    void* made = nullptr;
    device_.call(names_.instantiate, &made, graph, uint64_t{0});
    return [this, instance = device_.owned(made, names_.destroy_instance)] {
      lend([&](void* stream) { device_.check(device_.launch_graph_(instance.get(), stream), names_.launch_graph); });
    };
  }

  void lend(FunctionRef<void(void* handle)> work) override {
    const Current current(device_);
    work(handle_.get());
  }

 private:
  ModuleDevice& device_;
  const Names& names_;
  Memory handle_;
  std::vector<void*> addresses_;
};

ModuleDevice::ModuleDevice(SharedLibrary library, const Names& names)
    : library_(std::move(library)),
      names_(names),
      upload_(library_.function<int(void*, const void*, size_t, void*)>(names.upload)),
      download_(library_.function<int(void*, void*, size_t, void*)>(names.download)),
      synchronize_(library_.function<int(void*)>(names.synchronize)),
      launch_graph_(library_.function<int(void*, void*)>(names.launch_graph)) {}

void ModuleDevice::check(int status, const char* name) const {
  if (status != 0) fail("{} failed: {}", name, describe(status));
}

Memory ModuleDevice::owned(void* handle, const char* destroy) {
  return {handle, [this, function = library_.function<int(void*)>(destroy)](void* own) {
            const Current current(*this);
            function(own);
          }};
}

Memory ModuleDevice::allocate(int64_t bytes) {
  const Current current(*this);
  void* buffer = nullptr;
  with_context(text("cannot take {} bytes of the device's memory", bytes),
               [&] { call(names_.allocate, &buffer, std::max<size_t>(bytes, 1)); });
  return owned(buffer, names_.free);
}

Memory ModuleDevice::allocate_pinned(int64_t bytes) {
  const Current current(*this);
  void* memory = nullptr;
  call(names_.allocate_pinned, &memory, std::max<size_t>(bytes, 1), 0U);
  return owned(memory, names_.free_pinned);
}

std::unique_ptr<Stream> ModuleDevice::new_stream() { return std::make_unique<ModuleStream>(*this); }

Function ModuleDevice::load(const Source& source, const StoredCode& stored) {
  const Current current(*this);
  void* module = nullptr;
  const auto found = stored.find(code_name(facts_.target, source));
  // A driver may be too old for the compiler that the file was made with.
  if (found == stored.end() ||
      library_.function<int(void**, const char*)>(names_.load_module)(&module, found->second.data()) != 0) {
    const std::string binary = compile_once(facts_.target, source);
    call(names_.load_module, &module, binary.data());
  }
  Function function = nullptr;
  call(names_.get_function, &function, module, "run");
  return function;
}

}  // namespace burnish::gpu
