#pragma once

// What a job does for an encoder-decoder, beyond what it does for any model of several parts.
#include <optional>

#include "workflow/job/project.h"

namespace burnish {

/// Its parts share weights, and their ONNX files lie side by side.
bool is_encoder_decoder(const Project& project);

/// Gives the decoders their `calls`: from the answers to the encoder's `sources`, and without those made up.
void supply_steps(Project& project, const std::optional<Samples>& sources, Progress& progress);

}  // namespace burnish
