#pragma once

// The operators that exist only inside the engine. They are never stored, so they may change in any release.
// A `?` marks an optional input. "Rows" are all axes but the last: [B, S] when dense, or [T] without padding.
#include <string_view>

#include "ir/operator.h"
#include "runtime/cpu/narrow/routines.h"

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

/// An `encoding` attribute. With that, `centre` and `factors`, an operator makes the rows that a GEMM on narrow weights
/// reads, as uint8 [rows, bytes].
Integers to_integers(const cpu::RowEncoding& encoding);
cpu::RowEncoding encoding_of(const Integers& attribute);

/// x -> its encoded rows.
const Operator& encode_rows();

/// (x, residual?, then bias?, weights, scales? and zero_points? in panels for each matrix) -> activation(x . weights +
/// bias) + residual for each matrix. `widths` holds their sizes before packing, and `reads` the encoding of x, if it
/// has one. With an `encoding`, its one output is encoded. If `gated`, there are two matrices and one width, and the
/// one output is the first's activated result times the second's plain one.
const Operator& gemm();

/// (scale, shift?, then indices? and a source for each term) -> LayerNorm, or with no shift RMSNorm, of the terms' sum.
/// A term is its source, or the source's rows at the indices, and may lack leading axes. With an `encoding`, the
/// encoded rows are a second output, as they are of the next.
const Operator& sum_norm();

/// (query, key, value, key_bias?, distance_bias?, query_starts?, key_starts?, query_positions?, key_positions?, bias?,
/// gate?), with the attributes of Attention. Without starts every sequence has as many rows as the others, and without
/// positions they count from zero. Its kernel checks the sizes that vary.
const Operator& sequence_attention();

/// DecoderAttention, whose mask is a bias of zero or minus infinity, with a last input, room?. With that int64 scalar
/// it has no presents, and extends the pasts in place: each head of theirs has room for so many positions, in the
/// `cache_type`. The query may then have only the last of the new positions. Its kernel checks the sizes that vary.
const Operator& cached_attention();

/// (x, weights, starts?) -> Pool over each sequence's rows.
const Operator& sequence_pool();

/// Whether the node is one of the above, which are built only where their operands' shapes are proved to fit.
bool needs_no_check(const Node& node);

}  // namespace burnish::engine_ops
