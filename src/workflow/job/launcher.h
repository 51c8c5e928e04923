#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "workflow/devices/device_runner.h"
#include "workflow/job/subject.h"

namespace burnish {

/// Starts a job's files in workers, under its limits.
class Launcher {
 public:
  /// `host` must outlive this.
  Launcher(Host& host, const BuildOptions& options, Device device);

  /// Empty when there is no ONNX Runtime that loads, and the second then says why.
  const std::string& onnxruntime_version() const { return onnxruntime_version_; }
  const std::string& onnxruntime_problem() const { return onnxruntime_problem_; }

  /// On the engine's device, or on ONNX Runtime's CPU provider. One `for_checking` opens quickly, and is not fit to be
  /// timed.
  std::unique_ptr<Worker> on_cpu(const std::filesystem::path& file, bool for_checking,
                                 const std::string& part = "") const;
  /// An ONNX file on the job's target. It is emulated where that is absent, or for any `reason_to_emulate`.
  std::unique_ptr<Worker> on_target(const std::filesystem::path& file, const std::string& precision, bool for_checking,
                                    const std::string& reason_to_emulate = "") const;

 private:
  RunnerSpec spec_for(const std::filesystem::path& file, bool for_checking) const;
  std::unique_ptr<Worker> start(const RunnerSpec& spec) const;

  Host& host_;
  Device device_;
  int threads_;
  double timeout_seconds_;
  int64_t max_memory_;
  std::filesystem::path onnxruntime_library_;
  std::string onnxruntime_version_;
  std::string onnxruntime_problem_;
};

}  // namespace burnish
