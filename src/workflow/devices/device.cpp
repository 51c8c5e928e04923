#include "workflow/devices/device.h"

#include "base/error.h"
#include "base/temporary_folder.h"
#include "runners/providers.h"
#include "runners/trial.h"
#include "runners/worker.h"
#include "workflow/devices/device_trial.h"

namespace burnish {
namespace {

// Enough for TensorRT or MIGraphX to load their libraries from a cold disk, and to compile.
constexpr double kSecondsToStart = 180;

}  // namespace

std::string try_device(Host& host, const Device& device, double timeout_seconds) {
  const std::string& name = device.provider.name;
  try {
    const std::filesystem::path library = host.onnxruntime_library();
    if (std::string missing = why_missing(name, library); !missing.empty()) return missing;
    const TemporaryFolder folder;
    const RunnerSpec spec{.file = write_trial_model(folder.path()),
                          .ort = on_device({.library = library, .threads = 1}, device, "fp32")};
    run_trial(*start_worker(spec, {host.worker_executable(), std::chrono::duration<double>(timeout_seconds)}));
    return "";
  } catch (const Error& error) {
    const std::string cause = error.what();
    return cause.starts_with(name) ? cause : text("{} does not work: {}", name, cause);
  }
}

Device find_device(Host& host, const std::string& name, const std::string& arch) {
  std::string target = name.substr(0, name.find(':'));
  std::filesystem::path library;
  if (is_any_gpu(target)) {
    library = host.onnxruntime_library();
    target = spell_provider({target}, library).name;
    if (is_any_gpu(target)) fail("{}", why_missing(target, library));
  }
  const KnownProvider* known = find_known_provider(target);
  Device device{find_target(known == nullptr ? target : known->name, arch), spell_provider({name}, library)};
  if (!device.target.is_cpu()) device.absence = try_device(host, device, kSecondsToStart);
  return device;
}

OrtOptions on_device(OrtOptions options, const Device& device, std::string_view precision) {
  RuntimeSettings settings = device.target.settings(precision);
  OrtProvider provider = device.provider;
  provider.options.merge(settings.provider_options);
  provider.required = true;
  options.session_options.merge(settings.session_options);
  options.providers = with_companion(std::move(provider));
  return options;
}

}  // namespace burnish
