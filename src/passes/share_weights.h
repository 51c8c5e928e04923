#pragma once

#include <span>

#include "ir/graph.h"

namespace burnish {

/// Gives equal weights one constant, within each graph and across them. Those that come from the same bytes by the same
/// recipe are not read, and the rest only a piece at a time and for as long as they seem equal.
void share_equal_weights(std::span<Graph* const> graphs);

}  // namespace burnish
