#pragma once

#include "workflow/job/subject.h"

namespace burnish {

/// For `compile --device`. Absent for the CPU. Fails where the options do not suit the device, where neither they nor
/// this machine name its architecture, and where its compiler is missing.
std::optional<EngineGpu> find_engine_gpu(const std::string& device, const BuildOptions& options);

}  // namespace burnish
