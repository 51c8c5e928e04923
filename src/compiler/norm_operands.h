#pragma once

#include "ir/rewriter.h"

namespace burnish {

/// For a LayerNorm or RMSNorm that takes in the sums and look-ups before it: its scale and shift?, and then int64
/// indices? and a source for each of up to `most_terms` terms. It opens each Add that nothing else reads and that
/// `may_open`.
Values norm_operands(Rewriter& b, const Node& norm, size_t most_terms, FunctionRef<bool(const Node& add)> may_open);

}  // namespace burnish
