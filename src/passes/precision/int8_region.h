#pragma once

#include <map>
#include <span>

#include "ir/rewriter.h"
#include "passes/precision/layers.h"

namespace burnish {

/// The nodes that read and write 8 bits, each with the value that its result stands for. That is its output, or that of
/// the Relu or Clip after it, whose work the ends of the range do.
using Int8Region = std::map<const Node*, ValueId>;

/// The Convs of `layers`, and the pools, Adds and Concats that lead from some of them to others. With fewer layers, it
/// is a part of what it was.
Int8Region int8_region(const Graph& graph, const Usage& usage, std::span<const Layer* const> layers);

/// The greatest number that can be in a value that `producer`, which may be null, makes.
float ceiling_of(const Graph& graph, const Node* producer);

}  // namespace burnish
