#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runners/engine_runner.h"
#include "runners/ort_runner.h"
#include "runners/stopwatch.h"

namespace burnish {

/// A model file and how to run it: `engine` serves a .burnish file, and `ort` any other.
struct RunnerSpec {
  std::filesystem::path file;
  EngineOptions engine;
  OrtOptions ort;
  /// Runs an ONNX file as `open_emulator` does.
  bool emulate = false;
};

/// In this process.
std::unique_ptr<Runner> open_runner(const RunnerSpec& spec);

struct WorkerOptions {
  /// The plain `burnish` executable, which is started with the one argument "worker".
  std::filesystem::path executable;
  /// For opening the model, and then for each request.
  std::chrono::duration<double> timeout{600};
  /// The private memory, in bytes, past which it is killed. Zero means no limit.
  int64_t max_memory = 0;
  /// The first use waits for the model to open, and fails if it does not.
  bool opens_in_background = false;
};

/// A runner in a process of its own. A crash, a hang past the time limit or running out of memory becomes an Error
/// that says which it was (for a hang, a Timeout), as does every later call. The process ends with this object, or with
/// its parent. Only the newest of its States can be used.
class Worker : public Runner {
 public:
  /// The seconds that each of `repeats` calls takes, measured inside the worker.
  virtual std::vector<double> time(std::span<const NamedTensor> inputs, std::span<const std::string> outputs,
                                   int repeats) const = 0;
  virtual std::vector<StreamTime> time_stream(const Steps& steps, int repeats) const = 0;
};

std::unique_ptr<Worker> start_worker(const RunnerSpec& spec, const WorkerOptions& options);

/// The worker's side: serves the process that started this one, and returns the exit code.
int serve_as_worker();

}  // namespace burnish
