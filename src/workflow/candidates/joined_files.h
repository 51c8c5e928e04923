#pragma once

// An encoder-decoder's ONNX files in Optimum's layout.
#include <filesystem>
#include <vector>

#include "workflow/job/project.h"

namespace burnish {

/// The names that `join_onnx_files` may take.
std::vector<std::filesystem::path> joined_onnx_names(const Project& project);

/// Replaces the ONNX files that were staged in the parts' subfolders by Optimum's, which share one file of weights, and
/// adds the merged decoder. Each must answer as the file that was checked did.
void join_onnx_files(Host& host, const Project& project, Report& whole, OutputFolder& output, Progress& progress);

}  // namespace burnish
