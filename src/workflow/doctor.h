#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "workflow/host/host.h"
#include "workflow/host/progress.h"
#include "workflow/reports/report.h"

namespace burnish {

struct DoctorOptions {
  /// For each provider to start, and again to run.
  double timeout_seconds = 60;
};

struct ProviderHealth {
  std::string provider;
  /// Empty for a provider that Burnish has none for.
  std::string target;
  /// The runtime lists it.
  bool listed = false;
  /// Why it is missing, or how it failed on a small model. Empty when it works.
  std::string problem;
};

/// One of the engine's kinds of GPU.
struct GpuHealth {
  std::string device;
  /// Of the first of its kind. Empty where there is none, or it has no such name.
  std::string name;
  std::string arch;
  /// Why it cannot run here, and why its kernels cannot be compiled. Empty when they can.
  std::string problem;
  std::string compiler_problem;
};

struct Diagnosis {
  Environment environment;
  /// ONNX Runtime's. Empty when there is none.
  std::filesystem::path library;
  /// Why there is no ONNX Runtime to use; else empty.
  std::string problem;
  /// The Python packages that have installed files where the library is, as in "onnxruntime-gpu 1.24.2".
  std::vector<std::string> packages;
  /// One for each target, and then the others that the runtime lists.
  std::vector<ProviderHealth> providers;
  std::vector<GpuHealth> gpus;
  std::vector<std::string> warnings;

  /// Those whose files can be run, timed and verified on this machine.
  std::vector<std::string> working_targets() const;
};

/// What this machine can run. Each provider is tried in a worker of its own.
Diagnosis doctor(Host& host, const DoctorOptions& options, Progress& progress);

}  // namespace burnish
