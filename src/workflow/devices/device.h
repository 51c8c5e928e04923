#pragma once

// A target on this machine.
#include <filesystem>
#include <optional>
#include <string>

#include "runners/ort_runner.h"
#include "runtime/gpu/target.h"
#include "targets/target.h"
#include "workflow/host/host.h"

namespace burnish {

/// A GPU that the engine's file is for.
struct EngineGpu {
  /// As `--device` spelled it.
  std::string name;
  gpu::Target target;
  /// Why it cannot run here. Empty when it can.
  std::string absence;
};

struct Device {
  Target target;
  /// With the device that the name picked, as in "cuda:1".
  OrtProvider provider;
  /// Why the provider cannot run here, and what would bring it. Empty when it starts.
  std::string absence;
  /// Absent where the engine runs on the CPU.
  std::optional<EngineGpu> gpu;

  /// Where engine files are run to check them.
  std::string engine_device() const { return gpu && gpu->absence.empty() ? gpu->name : "cpu"; }
};

/// For a `--target`, which may be spelled as any provider is, or be `gpu`. A provider other than the CPU's is really
/// started, in a worker. Fails on a name or an `arch` that there is not, and on `gpu` where the runtime has none.
Device find_device(Host& host, const std::string& name, const std::string& arch = "");

/// Adds what a file in that precision needs on the device.
OrtOptions on_device(OrtOptions options, const Device& device, std::string_view precision);

/// Lies beside each ONNX file that was written for a target other than the CPU.
constexpr const char* kSettingsFile = "onnxruntime_options.json";

struct StoredSettings {
  std::string target;
  std::string arch;
  std::string provider;
  RuntimeSettings settings;
};

void write_settings(const Target& target, std::string_view precision, const std::filesystem::path& file);
/// Absent where that ONNX file has none beside it.
std::optional<StoredSettings> read_settings_beside(const std::filesystem::path& model);

}  // namespace burnish
