#pragma once

#include <string>
#include <vector>

#include "flows/drafts/draft.h"
#include "targets/target.h"

namespace burnish::flows {

/// Writes the pieces into `folder`, and gives each its `file`. `options` are a step's, and say where weights go. Fails
/// on a node that the target cannot run.
void write_pieces(Draft& draft, const std::filesystem::path& folder, const Target& target, const Field& options,
                  std::vector<std::string>& warnings);

/// Writes the side files beside the pieces, which are in `folder`, and the probes into `probes_folder`.
Stage finish_stage(const Draft& draft, const std::filesystem::path& folder, const std::filesystem::path& probes_folder);

}  // namespace burnish::flows
