#pragma once

#include <map>

#include "workflow/lossy/method.h"

namespace burnish {

/// The layers that `--keep-op` and `--keep-node` name, each with that flag. Fails on a name that the model lacks.
std::map<const Layer*, std::string> layers_kept_by_user(const Workpiece& work);

}  // namespace burnish
