#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "ir/model.h"
#include "runtime/runner.h"

namespace burnish {

struct EngineOptions {
  /// Zero means one for each available core.
  int threads = 0;
  /// Empty means the first.
  std::string part;
  /// False runs each operator on its own and computes every row, as a baseline should.
  bool fuse = true;
};

/// Burnish's own engine, on the CPU.
std::unique_ptr<Runner> open_engine(const Model& model, const EngineOptions& options = {});
std::unique_ptr<Runner> open_engine(const std::filesystem::path& artifact, const EngineOptions& options = {});

}  // namespace burnish
