#pragma once

// Inputs for each part of a diffusion model, as the parts before it give them.
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "workflow/diffusion/picture.h"
#include "workflow/host/progress.h"
#include "workflow/samples/samples.h"

namespace burnish {

struct RehearsalOptions {
  /// The user's. With none, built-in ones are taken. Probes and the picture never come from the user's.
  std::vector<std::string> prompts;
  /// By part, the sizes to time at. Those left out are the usual ones of one picture.
  std::map<std::string, DimSizes> workloads;
};

struct Rehearsal {
  /// For every part.
  std::map<std::string, Calls> calls;
  /// Small, and of a few steps. Absent where none could be made.
  std::optional<Picture> picture;
};

/// Generates with the pipeline, and keeps what each part is given. Where `open` is null, the host cannot tokenize or
/// the model is a lone UNet or VAE, the calls are made up to be like those, and are not `realistic`.
Rehearsal rehearse(Host& host, const std::filesystem::path& folder, const std::map<std::string, Signature>& signatures,
                   const PartOpener& open, const RehearsalOptions& options, Progress& progress);

}  // namespace burnish
