#pragma once

// What a job does for an encoder-decoder, beyond what it does for any model of several parts.
#include <filesystem>
#include <optional>
#include <vector>

#include "workflow/project.h"

namespace burnish {

/// Its parts share weights, and their ONNX files lie side by side.
bool is_encoder_decoder(const Project& project);

/// Gives the decoders their `calls`: from the answers to the encoder's `sources`, and without those made up.
void supply_steps(Project& project, const std::optional<Samples>& sources, Progress& progress);

/// The names that `join_onnx_files` may take.
std::vector<std::filesystem::path> joined_onnx_names(const Project& project);

/// Replaces the ONNX files that were staged in the parts' subfolders by Optimum's, which share one file of weights, and
/// adds the merged decoder. Each must answer as the file that was checked did.
void join_onnx_files(Host& host, const Project& project, Report& whole, OutputFolder& output, Progress& progress);

}  // namespace burnish
