#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "workflow/export/flags.h"
#include "workflow/job/subject.h"

namespace burnish {

/// The output's names for the ONNX files of parts that share a folder, without their data files.
std::vector<std::filesystem::path> onnx_file_names(std::span<const Subject> parts, const ExportFlags& flags);

/// Writes those files, checks them one at a time, and stages them if all pass. Returns a report for each part.
/// With `watch_weights`, it fails on a weight that is not finite, as it comes to write it.
std::vector<Report> export_files(Host& host, std::span<const Subject> parts, const ExportFlags& flags,
                                 bool watch_weights, OutputFolder& output, Progress& progress);

}  // namespace burnish
