#pragma once

#include "runners/engine.h"
#include "runtime/artifact.h"
#include "runtime/gpu/device.h"

namespace burnish {

/// The engine on `device`, which its user calls `name`. Of `origin`, which may be empty, it takes the file and the hints.
std::unique_ptr<EngineRunner> open_gpu_engine(const Graph& graph, gpu::Device& device, std::string name, const Artifact& origin);

/// The kernels that the graph's usual calls may launch on such a GPU: without tuning, and with these `winners`.
std::vector<gpu::Source> gpu_sources(const Graph& graph, const gpu::Target& target, const Tuning::Winners& winners);

}  // namespace burnish
