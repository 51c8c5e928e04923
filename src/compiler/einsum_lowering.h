#pragma once

#include "ir/rewriter.h"

namespace burnish {

/// An fp32 Einsum of two operands as a MatMul between changes of layout. kNone for any other node, and for an equation
/// that takes a diagonal or may broadcast a summed axis.
ValueId lower_einsum(Rewriter& b, const Node& node);

}  // namespace burnish
