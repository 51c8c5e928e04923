#pragma once

// Other spellings of the same work, which some providers need. Each is absent where it finds nothing to change.

#include <optional>

#include "ir/graph.h"

namespace burnish {

/// For weights and biases that are constant. An input of a higher rank is reshaped to rows and back.
std::optional<Graph> matmul_add_to_gemm(const Graph& graph);
std::optional<Graph> gemm_to_matmul_add(const Graph& graph);
std::optional<Graph> reciprocal_mul_to_div(const Graph& graph);
/// SimplifiedLayerNormalization, also with a skip, as LpNormalization and a Mul. It loses its epsilon.
std::optional<Graph> rms_norm_to_l2_norm(const Graph& graph);
/// The fills of masks that are below `threshold`.
std::optional<Graph> replace_mask_fills(const Graph& graph, float threshold, float replacement);
std::optional<Graph> remove_device_copies(const Graph& graph);

}  // namespace burnish
