#include "workflow/job/launcher.h"

#include "base/error.h"
#include "base/machine.h"

namespace burnish {

namespace fs = std::filesystem;

Launcher::Launcher(Host& host, const BuildOptions& options, Device device)
    : host_(host),
      device_(std::move(device)),
      threads_(options.threads),
      timeout_seconds_(options.timeout_seconds),
      max_memory_(options.max_memory) {
  try {
    onnxruntime_library_ = host.onnxruntime_library();
    if (onnxruntime_library_.empty()) fail("ONNX Runtime is not installed; Burnish's extra `cpu` brings it");
    onnxruntime_version_ =
        with_context("ONNX Runtime is not usable", [&] { return burnish::onnxruntime_version(onnxruntime_library_); });
  } catch (const Error& error) {
    onnxruntime_problem_ = error.what();
  }
}

RunnerSpec Launcher::spec_for(const fs::path& file, bool for_checking) const {
  return {
      .file = file,
      .engine = {.threads = threads_},
      .ort = {.library = onnxruntime_library_, .threads = threads_, .for_checking = for_checking, .profiling = true}};
}

std::unique_ptr<Worker> Launcher::start(const RunnerSpec& spec) const {
  // Past what is free, the system would page instead of failing.
  return start_worker(spec, {host_.worker_executable(), std::chrono::duration<double>(timeout_seconds_),
                             max_memory_ > 0 ? max_memory_ : available_memory()});
}

std::unique_ptr<Worker> Launcher::on_cpu(const fs::path& file, bool for_checking, const std::string& part) const {
  RunnerSpec spec = spec_for(file, for_checking);
  spec.engine.part = part;
  spec.engine.device = device_.engine_device();
  return start(spec);
}

std::unique_ptr<Worker> Launcher::on_target(const fs::path& file, const std::string& precision, bool for_checking,
                                            const std::string& reason_to_emulate) const {
  if (device_.target.is_cpu()) return on_cpu(file, for_checking);
  RunnerSpec spec = spec_for(file, false);
  spec.ort = on_device(spec.ort, device_, precision);
  const auto starter = [launcher = *this, spec](bool emulate) mutable {
    spec.emulate = emulate;
    return launcher.start(spec);
  };
  return std::make_unique<DeviceRunner>(starter, device_.absence.empty() ? reason_to_emulate : device_.absence);
}

}  // namespace burnish
