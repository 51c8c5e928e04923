#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "ir/model.h"
#include "runtime/runner.h"

namespace burnish {

struct Artifact;
struct Hints;

struct EngineOptions {
  /// Zero means one for each available core.
  int threads = 0;
  /// Empty means the first, which in a file must be the only one.
  std::string part;
  /// False runs each operator on its own and computes every row, as a baseline should.
  bool fuse = true;
  /// Such as "cpu" or "cuda:1". Empty means what the file was compiled for, and else the CPU.
  std::string device;
};

/// The operators of `graph` that the engine lacks, each once, as in "com.example.Op" or "Equal (on string)".
std::vector<std::string> missing_operators(const Graph& graph);

/// Fails, listing the parts, when the model from `origin` has several.
void check_has_one_part(const Model& model, const std::filesystem::path& origin);

/// Fails where the device that a file with these hints would run on is not here.
void check_device(const Hints& hints, const EngineOptions& options);

/// Burnish's own engine. A graph from an ONNX file is simplified and raised as it loads.
std::unique_ptr<Runner> open_engine(const Model& model, const EngineOptions& options = {});
std::unique_ptr<Runner> open_engine(const Artifact& artifact, const EngineOptions& options = {});
std::unique_ptr<Runner> open_engine(const std::filesystem::path& artifact, const EngineOptions& options = {});

/// What the user of an engine should know about how it runs. Empty if nothing, and for any other runner.
std::string engine_warning(const Runner& runner);

}  // namespace burnish
