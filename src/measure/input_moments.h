#pragma once

#include <span>
#include <vector>

#include "measure/taps.h"
#include "passes/precision/moments.h"

namespace burnish {

/// Of each of `values`, which are fp32 with a last axis of fixed size. Only running sums are kept.
std::vector<InputMoments> input_moments(const Graph& graph, std::span<const ValueId> values, const BatchStream& batches,
                                        const TapOptions& options, bool with_products = false);

/// The same for each group of values of one width, over the rows of them all.
std::vector<InputMoments> joint_moments(const Graph& graph, std::span<const Values> groups, const BatchStream& batches,
                                        const TapOptions& options, bool with_products);

}  // namespace burnish
