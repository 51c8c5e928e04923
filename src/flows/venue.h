#pragma once

#include <memory>
#include <string>

#include "base/file_lock.h"
#include "flows/workflow.h"
#include "runners/worker.h"
#include "workflow/cache/cache.h"
#include "workflow/devices/device.h"

namespace burnish::flows {

/// A provider that Burnish has no table for gets the CPU's, with no operator fused.
Target target_of(const Accelerator& accelerator);

enum class Purpose : uint8_t {
  kRightValues,  ///< On the CPU, whatever the accelerator is. It opens in the background, until its first use.
  kChecking,     ///< It opens quickly, and is not fit to be timed.
  kServing,
};

/// An accelerator on this machine, and what stands in for it where it is absent: ONNX Runtime's CPU provider, or the
/// emulator for a graph that this would refuse or compute more exactly.
class Venue {
 public:
  /// `host` must outlive this.
  Venue(Host& host, Accelerator accelerator, const Limits& limits);

  const Accelerator& accelerator() const { return accelerator_; }
  const Target& target() const { return device_.target; }
  const Limits& limits() const { return limits_; }
  /// Why its provider cannot run here; else empty.
  const std::string& absence() const { return device_.absence; }
  /// All that a model's answers depend on.
  const std::string& identity() const { return identity_; }

  /// `graph` is the file's. `settings` are in the form of Olive's `inference_settings`.
  std::unique_ptr<Worker> open_onnx(const std::filesystem::path& file, const Graph& graph, Purpose purpose,
                                    const Field& settings = {}) const;
  std::unique_ptr<Worker> open_engine_file(const std::filesystem::path& file, const std::string& part) const;
  /// Where that ONNX file's answers come from, such as "CPUExecutionProvider".
  std::string place_of(const Graph& graph) const;

 private:
  bool needs_emulator(const Graph& graph) const;
  std::unique_ptr<Worker> start(const RunnerSpec& spec, bool in_background = false) const;

  Host& host_;
  Accelerator accelerator_;
  Limits limits_;
  Device device_;
  std::filesystem::path library_;
  bool has_runtime_ = false;
  std::string identity_;
};

/// What all parts of a trial work with.
struct Workplace {
  Host& host;
  Cache& cache;
  const Venue& venue;
  Progress& progress;
};

/// Waits until no other of this user's runs on this machine is timing a model.
[[nodiscard]] std::unique_ptr<FileLock> turn_to_time();

}  // namespace burnish::flows
