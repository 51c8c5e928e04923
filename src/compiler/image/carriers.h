#pragma once

#include "compiler/image/transposer.h"
#include "ir/rewriter.h"

namespace burnish {

/// Whether nodes of this kind can work on channels-last operands, once their axes are renumbered.
bool may_carry_layout(const Node& node);

/// Rebuilds such a node on channels-last operands, and replaces its outputs by their transpositions. It does so when
/// an operand is only a transposition of a channels-last value, and either that saves a copy or the result is `wanted`
/// in that layout.
bool carry_layout(Rewriter& b, Transposer& transposer, const Node& node, bool wanted);

}  // namespace burnish
