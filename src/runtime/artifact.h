#pragma once

// The `model.burnish` file; docs/formats.md gives its layout.
#include <filesystem>
#include <memory>

#include "ir/model.h"
#include "runtime/hints.h"

namespace burnish {

struct Artifact {
  /// Its weights are views of `file`.
  Model model;
  std::shared_ptr<const MappedFile> file;
  Hints hints;
};

/// Streams the model into one file, which appears whole or not at all. Each weight is stored once: in panels when its
/// recipe is `Unpacked`, else in row-major order.
void write_artifact(const Model& model, const std::filesystem::path& path, const Hints& hints = {});

/// Maps the file and checks all of it but the weights' bytes.
Artifact read_artifact(const std::filesystem::path& path);

/// Reads every weight, and fails, naming the first, when one does not match its checksum.
void check_artifact_weights(const std::filesystem::path& path);

}  // namespace burnish
