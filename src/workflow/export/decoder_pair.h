#pragma once

// A folder that holds a decoder as two ONNX files, which `export` merges.
#include <optional>
#include <span>
#include <vector>

#include "workflow/job/project.h"
#include "workflow/samples/cases.h"

namespace burnish {

/// The two files, after the encoder's if there is one. Absent for any other MODEL, and for a folder that also has the
/// model as a checkpoint or an engine file.
std::optional<Project> load_decoder_pair(Host& host, const BuildOptions& options, const Device& device,
                                         Progress& progress);

/// For each of the `first_steps`, the call of a decoder with past that adds one token to it.
std::vector<Case> next_steps(const Signature& with_past, std::span<const Case> first_steps,
                             const Runner& first_decoder);

}  // namespace burnish
