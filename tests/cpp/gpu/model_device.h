#pragma once

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/atomic_file.h"
#include "base/error.h"
#include "base/mapped_file.h"
#include "base/memory.h"
#include "base/shared_library.h"
#include "base/temporary_folder.h"
#include "runtime/gpu/device.h"

namespace burnish {

/// Stands in for a GPU of any architecture: its kernels are compiled for the host, on dialect_model.cl.
class ModelDevice : public gpu::Device {
 public:
  /// With `is_faulty`, its mma drops a product.
  explicit ModelDevice(const gpu::Target& target, bool is_faulty = false)
      : dialect_(text("#define WRONG_BY {:d}\n{}", is_faulty, read_file(BURNISH_TEST_MODEL_DIALECT))) {
    facts_ = {target, "a model of " + target.arch, 1};
  }

  gpu::Memory allocate(int64_t bytes) override { return burnish::allocate(bytes); }
  gpu::Memory allocate_pinned(int64_t bytes) override { return allocate(bytes); }
  std::unique_ptr<gpu::Stream> new_stream() override { return std::make_unique<AtOnce>(); }

 private:
  using Entry = void(void** arguments, int blocks);

  class AtOnce : public gpu::Stream {
    void upload(gpu::Buffer to, const void* from, int64_t bytes) override { std::memcpy(to, from, bytes); }
    void download(void* to, gpu::Buffer from, int64_t bytes) override { std::memcpy(to, from, bytes); }
    void finish() override {}

    void launch(const gpu::Launch& launch) override {
      std::vector<void*> addresses(launch.arguments.size());
      std::ranges::transform(launch.arguments, addresses.begin(), &gpu::Argument::address);
      reinterpret_cast<Entry*>(launch.function)(addresses.data(), static_cast<int>(launch.blocks));
    }
  };

  gpu::Function load(const gpu::Source& source, const gpu::StoredCode& /*stored*/) override {
    const TemporaryFolder folder;
    write_file(folder.path() / "kernel.cpp",
               source.in_dialect(dialect_) + R"(extern "C" void launch(void** a, int n) { run_blocks(run, a, n); })");
    const std::string command =
        text("cd '{}' && '{}' -O1 -w -fno-strict-aliasing -fcf-protection=none -shared -fPIC kernel.cpp -o kernel.so",
             folder.path(), BURNISH_TEST_COMPILER);
    if (std::system(command.c_str()) != 0) fail("the kernel does not compile");  // NOLINT(bugprone-command-processor)
    return reinterpret_cast<gpu::Function>(SharedLibrary(folder.path() / "kernel.so").function<Entry>("launch"));
  }

  std::string dialect_;
};

}  // namespace burnish
