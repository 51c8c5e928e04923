#pragma once

#include "passes/precision/layers.h"

namespace burnish {

/// Rounds the tables among `chosen` to 4 or 8 bits, with a scale and a zero point for each block of a row, and looks
/// them up with GatherBlockQuantized. A table of odd width gets 8 bits.
///
/// A table that something else reads, such as a tied output layer, is left alone: its floats would stay in the file
/// beside the rounded copy. A reader that is itself of a chosen layer does not count, as it is about to let go of them.
Graph quantize_tables(const Graph& graph, std::span<const Layer* const> chosen, int64_t bits);

}  // namespace burnish
