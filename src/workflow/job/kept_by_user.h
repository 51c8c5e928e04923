#pragma once

#include <map>
#include <span>
#include <string>

#include "passes/precision/layers.h"
#include "workflow/job/build_options.h"

namespace burnish {

/// Those of the `layers` of `raised` that `--keep-op` and `--keep-node` name, each with that flag. Fails on a name that
/// the model lacks.
std::map<const Layer*, std::string> layers_kept_by_user(const Graph& given, const Graph& raised,
                                                        std::span<const Layer> layers, const BuildOptions& options);

/// The same failure, before any work.
void check_names_to_keep(const Graph& given, const BuildOptions& options);

}  // namespace burnish
