#pragma once

// What lies around an ONNX file that a job was given.
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "workflow/host/progress.h"

namespace burnish {

/// Whether the settings and any tokenizer in `folder` can be read. Unlike a checkpoint's, they may belong to
/// something else, so a fault in them is only a warning.
bool has_usable_settings(const std::filesystem::path& folder, Progress& progress);

/// As a checkpoint's model has it: what the folder's config says of "task", "architecture" and "problem_type", and the
/// fingerprint of its vocabulary.
std::map<std::string, std::string> metadata_from_settings(const std::filesystem::path& folder);

/// The names under which copies of an ONNX file and of its data files load in an output folder. Empty where one would
/// be in the way of another file there.
std::vector<std::filesystem::path> names_for_copies(std::span<const std::filesystem::path> files,
                                                    std::span<const std::filesystem::path> taken);

/// Streams the bytes that `source` leads to into a file that appears whole or not at all.
void copy_contents(const std::filesystem::path& source, const std::filesystem::path& target);

}  // namespace burnish
