#pragma once

// The operators that exist only inside the engine. They are never stored, so they may change in any release.
// A `?` marks an optional input. "Rows" are all axes but the last: [B, S] when dense, or [T] without padding.
#include <string_view>

#include "ir/operator.h"

namespace burnish::engine_ops {

/// The size T: how many of a call's rows are computed.
inline constexpr std::string_view kKeptRowsSymbol = "#kept_rows";

/// (mask [B, S]) -> the kept rows' indices [T] among all B * S, their positions [T] in their sequences, and where each
/// sequence starts [B + 1]. `keep_start` keeps position 0 even where it is padding.
const Operator& kept_rows();

/// (mask [T], starts [B + 1]) -> one kept row for each sequence [B]: its "start", or its "first" or "last" real token.
const Operator& pick_rows();

/// x [B, S, ...] as [B * S, ...].
const Operator& merge_rows();

/// (x [T, ...], indices [T], mask [B, S]) -> [B, S, ...], zero where the mask is.
const Operator& spread_rows();

/// (x, residual?, then bias? and packed weights for each matrix) -> activation(x . weights + bias) + residual for each
/// matrix. `widths` holds their sizes before packing.
const Operator& gemm();

/// (scale, shift?, then indices? and a source for each term) -> LayerNorm, or with no shift RMSNorm, of the terms' sum.
/// A term is its source, or the source's rows at the indices, and may lack leading axes.
const Operator& sum_norm();

/// (query, key, value, key_bias?, distance_bias?, query_starts?, key_starts?, query_positions?, key_positions?, bias?,
/// gate?), with the attributes of Attention. Without starts every sequence has as many rows as the others, and without
/// positions they count from zero. Its kernel checks the sizes that vary.
const Operator& sequence_attention();

/// (x, weights, starts?) -> Pool over each sequence's rows.
const Operator& sequence_pool();

/// Whether the node is one of the above, which are built only where their operands' shapes are proved to fit.
bool needs_no_check(const Node& node);

}  // namespace burnish::engine_ops
