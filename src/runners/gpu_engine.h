#pragma once

#include "runners/engine.h"
#include "runtime/artifact.h"
#include "runtime/gpu/device.h"

namespace burnish {

/// The engine on `device`, which its user calls `name`. Of `origin`, which may be empty, it takes the file and the
/// hints.
std::unique_ptr<EngineRunner> open_gpu_engine(const Graph& graph, gpu::Device& device, std::string name,
                                              const Artifact& origin);

/// What a graph's usual calls take on a kind of GPU, which need not be here.
struct GpuNeeds {
  /// All that they may launch without tuning, and with the winners that were given.
  std::vector<gpu::Source> sources;
  /// As its engine's.
  std::string warning;
};

GpuNeeds gpu_needs(const Graph& graph, const gpu::Target& target, const Tuning::Winners& winners);

}  // namespace burnish
