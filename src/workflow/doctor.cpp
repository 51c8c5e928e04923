#include "workflow/doctor.h"

#include <algorithm>

#include "base/error.h"
#include "base/folder.h"
#include "base/mapped_file.h"
#include "runners/providers.h"
#include "runtime/gpu/device.h"
#include "workflow/devices/device_trial.h"

namespace burnish {
namespace {

namespace fs = std::filesystem;

// Every build of ONNX Runtime is a package of its own that installs into the folder `onnxruntime`.
std::vector<std::string> packages_around(const fs::path& library) {
  const fs::path capi = fs::absolute(library).parent_path();
  if (capi.filename() != "capi") return {};
  std::vector<std::string> packages;
  std::error_code absent;
  for (const fs::path& entry : fs::directory_iterator(capi.parent_path().parent_path(), absent)) {
    std::string name = entry.stem();
    if (!name.starts_with("onnxruntime") || entry.extension() != ".dist-info" || !is_file(entry / "RECORD")) continue;
    if (!read_file(entry / "RECORD").contains("onnxruntime/capi/")) continue;
    std::ranges::replace(name, '-', ' ');
    std::ranges::replace(name, '_', '-');
    packages.push_back(std::move(name));
  }
  std::ranges::sort(packages);
  return packages;
}

// It takes only calls to endpoints on the network, and is in every build.
constexpr std::string_view kAzureProvider = "AzureExecutionProvider";

std::vector<std::string> examine_runtime(Diagnosis& diagnosis) {
  if (diagnosis.library.empty()) {
    diagnosis.problem = why_missing(std::string(kCpuProvider), diagnosis.library);
    return {};
  }
  diagnosis.packages = packages_around(diagnosis.library);
  if (diagnosis.packages.size() > 1) {
    diagnosis.warnings.push_back(
        text("these packages overwrite each other's files: {}; uninstall them all, and then install one",
             join(diagnosis.packages)));
  }
  try {
    diagnosis.environment.onnxruntime_version = onnxruntime_version(diagnosis.library);
    for (std::string& failure : plugin_failures(diagnosis.library)) diagnosis.warnings.push_back(std::move(failure));
    return available_providers(diagnosis.library);
  } catch (const Error& error) {
    diagnosis.problem = error.what();
    return {};
  }
}

std::string problem_of(FunctionRef<void()> work) {
  try {
    work();
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

GpuHealth examine_gpu(gpu::Api api) {
  GpuHealth health{to_string(api)};
  health.problem = problem_of([&] {
    const gpu::Device::Facts& facts = gpu::open_device({api}).facts();
    std::tie(health.name, health.arch) = std::tie(facts.name, facts.target.arch);
  });
  health.compiler_problem = api == gpu::Api::kOpenCl ? "" : problem_of([&] { gpu::check_compiler(api); });
  return health;
}

}  // namespace

std::vector<std::string> Diagnosis::working_targets() const {
  std::vector<std::string> targets;
  for (const ProviderHealth& health : providers) {
    if (!health.target.empty() && health.problem.empty()) targets.push_back(health.target);
  }
  return targets;
}

Diagnosis doctor(Host& host, const DoctorOptions& options, Progress& progress) {
  Diagnosis diagnosis{.environment = describe_environment(0), .library = host.onnxruntime_library()};
  const std::vector<std::string> listed = examine_runtime(diagnosis);
  const auto examine = [&](const Target& target, std::string_view target_name, const std::string& provider) {
    const bool is_listed = std::ranges::count(listed, provider) > 0;
    if (is_listed) progress.minor_step(text("trying {}", provider));
    diagnosis.providers.push_back({provider, std::string(target_name), is_listed,
                                   try_device(host, {target, {provider}}, options.timeout_seconds)});
  };
  for (const Target& target : all_targets()) examine(target, target.name, std::string(target.provider));
  for (const std::string& provider : listed) {
    if (find_known_provider(provider) == nullptr && provider != kAzureProvider)
      examine(find_target("cpu"), "", provider);
  }
  diagnosis.gpus = {examine_gpu(gpu::Api::kCuda), examine_gpu(gpu::Api::kHip), examine_gpu(gpu::Api::kOpenCl)};
  for (const std::string& warning : diagnosis.warnings) progress.warn(warning);
  return diagnosis;
}

}  // namespace burnish
