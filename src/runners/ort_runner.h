#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "runtime/runner.h"

namespace burnish {

struct OrtProvider {
  /// In any spelling that `spell_provider` takes.
  std::string name;
  std::map<std::string, std::string> options;
  /// Those after it only take the nodes that it leaves, and do not stand in for it when it cannot start.
  bool required = false;
};

struct OrtOptions {
  /// ONNX Runtime's shared library, which is loaded and never linked.
  std::filesystem::path library;
  /// In order of preference. One that cannot start is an error unless another follows it. Empty means the CPU's.
  std::vector<OrtProvider> providers;
  /// `enable_mem_pattern`, `execution_mode`, `graph_optimization_level` and `inter_op_num_threads`, as Python names
  /// them, and else entries of the session's configuration.
  std::map<std::string, std::string> session_options;
  /// Zero means one for each available core.
  int threads = 0;
  /// The session will run only a few small inputs, so it should open quickly and use little memory.
  bool for_checking = false;
  /// Makes calls fill RunOptions::profile. Each call that does opens the model anew.
  bool profiling = false;
};

/// An ONNX file on ONNX Runtime. Its `device()` is the full name of the first provider that started.
std::unique_ptr<Runner> open_onnxruntime(const std::filesystem::path& model, const OrtOptions& options);

/// Fails when `library` cannot be loaded or is too old.
std::string onnxruntime_version(const std::filesystem::path& library);

}  // namespace burnish
