#pragma once

#include <functional>
#include <memory>

#include "runtime/decoding_plan.h"
#include "runtime/runner.h"

namespace burnish {

/// Whether a plan holds for a call, whose inputs are in the graph's order. It may not read the elements of the pasts.
using CallGuard = std::function<bool(std::span<const TensorView>)>;

/// The engine's State: caches that are allocated once and extended in place. A call that `guard` refuses goes through
/// `runner`, on copies of them.
std::unique_ptr<State> kept_caches(const Runner& runner, const DecodingPlan& plan, CallGuard guard, ThreadPool& pool,
                                   const StateOptions& options);

}  // namespace burnish
