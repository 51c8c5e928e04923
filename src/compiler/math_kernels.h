#pragma once

#include <memory>

#include "base/cpu.h"
#include "ir/graph.h"
#include "runtime/kernel.h"

namespace burnish {

/// For matrix products, reductions, Softmax, dynamic quantization and noise.
std::unique_ptr<Kernel> make_math_kernel(const Graph& graph, const Node& node, Isa isa);

}  // namespace burnish
