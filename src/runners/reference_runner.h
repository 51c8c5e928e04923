#pragma once

#include <memory>

#include "runtime/runner.h"

namespace burnish {

/// The reference evaluator: far too slow to serve, but the last word on what a graph means.
std::unique_ptr<Runner> open_reference(Graph graph);

}  // namespace burnish
