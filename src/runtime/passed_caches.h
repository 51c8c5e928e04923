#pragma once

#include <memory>

#include "runtime/runner.h"

namespace burnish {

/// A state for any runner: the caches are tensors that leave one call and enter the next.
std::unique_ptr<State> passed_caches(const Runner& runner, const StateOptions& options);

/// [B, ...] of [B, S, ...].
Tensor last_position(const Tensor& all);

}  // namespace burnish
