#pragma once

// The operators that exist only inside the GPU engine, beside those of compiler/image/ops.h. A `?` marks an optional
// input. They are never stored.
#include "ir/operator.h"

namespace burnish::gpu_ops {

/// (left [..., M, K], right [..., N, K], bias [N]?, residual?), with a convolution's epilogue. A right of rank 2
/// multiplies a left of any rank.
const Operator& product();

/// Attention, whose key mask is what it adds to the scores, in float32. An operand in rows may be wider than its heads,
/// which lie from its column in `starts`, and have the `key_size` or the `value_size`.
const Operator& attention();

/// The operands of `norm_operands`. Its result is of the type `to`.
const Operator& norm();

}  // namespace burnish::gpu_ops
