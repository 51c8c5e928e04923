#pragma once

#include <string>
#include <vector>

#include "flows/drafts/draft.h"

namespace burnish::flows {

/// Gives a part of Stable Diffusion the inputs and outputs that the loader in Olive's script gives it.
void follow_diffusion_script(Piece& piece);

/// Gives a checkpoint's graph the names, types and fixed sizes that Olive's exporter would. Returns the sizes of the
/// config's example for the dimensions that stay free.
DimSizes follow_io_config(Piece& piece, const Field& io_config, std::vector<std::string>& warnings);

}  // namespace burnish::flows
