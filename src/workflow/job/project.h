#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/temporary_folder.h"
#include "models/checkpoint.h"
#include "workflow/job/subject.h"

namespace burnish {

/// The whole model that a job works on, a part at a time.
struct Project {
  std::vector<Subject> parts;
  std::vector<SideFile> side_files;
  /// As in `Source`.
  std::shared_ptr<const TemporaryFolder> adapted_files;
  /// What it was made from, the side files aside.
  std::vector<std::filesystem::path> source_files;

  /// Each part then has a subfolder of the output, and a report of its own inside the whole one.
  bool has_several_parts() const { return parts.size() > 1; }
};

/// Finds and builds the model, and fails on anything wrong with it or with the options. Writes nothing.
Project prepare_project(Host& host, const BuildOptions& options, const Device& device, Progress& progress);

/// The same, but for reading the weights and looking at the disk.
Project load_project(Host& host, const BuildOptions& options, const Device& device, Progress& progress);

/// The bytes that its weights take at least, when what parts share is stored once.
int64_t least_size(const Project& project);

/// Fails on a checkpoint's weight that is not finite.
void check_weights(const Project& project, Progress& progress);

/// Fails where settings that are not Burnish's would stay beside a new ONNX file for the CPU.
void check_no_stale_settings(const Project& project, const OutputFolder& output);

/// Claims the names of the side files, `at_root`, and `of_each_part` in each one's place, and stages the side files.
void stage_side_files(const Project& project, std::vector<std::filesystem::path> at_root,
                      std::span<const std::filesystem::path> of_each_part, OutputFolder& output);

}  // namespace burnish
