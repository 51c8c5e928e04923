#include "workflow/compile/engine_gpu.h"

#include "base/error.h"
#include "runtime/gpu/device.h"

namespace burnish {

std::optional<EngineGpu> find_engine_gpu(const std::string& device, const BuildOptions& options) {
  const std::optional<gpu::DeviceName> name = gpu::parse_device(device);
  const bool has_architectures = name && name->api != gpu::Api::kOpenCl;
  if (!has_architectures && !options.arch.empty())
    fail("--arch is for the devices cuda and hip, and not for {}", device);
  if (!name) return std::nullopt;
  if (orders_loss(options) && options.precision != "fp16") {
    fail("on {}, the engine computes in fp32 or fp16, and not in {}", name->api, options.precision);
  }
  EngineGpu gpu{device, {name->api}};
  if (has_architectures)
    gpu.target.arch = find_target(name->api == gpu::Api::kCuda ? "cuda" : "rocm", options.arch).arch;
  try {
    const std::string& own = gpu::open_device(*name).facts().target.arch;
    if (gpu.target.arch.empty()) gpu.target.arch = own;
    if (gpu.target.arch != own)
      gpu.absence = text("the device {} is {} here, and not {}", device, own, gpu.target.arch);
  } catch (const Error& error) {
    gpu.absence = error.what();
  }
  if (!has_architectures) return gpu;
  if (gpu.target.arch.empty()) {
    fail("{}; to compile for another machine, name its GPU, as in --arch {}", gpu.absence,
         name->api == gpu::Api::kCuda ? "sm_90" : "gfx90a");
  }
  with_context(text("cannot compile for {}", name->api), [&] { gpu::check_compiler(name->api); });
  return gpu;
}

}  // namespace burnish
