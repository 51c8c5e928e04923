#pragma once

#include <memory>

#include <functional>

#include "runtime/runner.h"

namespace burnish {

/// For a runner that keeps its caches where the host cannot read them.
struct CacheKeeper {
  /// As `Runner::run`, but that only the first output need be readable.
  std::function<std::vector<Tensor>(std::span<const NamedTensor>, std::span<const std::string>, Profile*)> run;
  std::function<Tensor(const Tensor&)> readable;
};

/// A state for any runner: the caches are tensors that leave one call and enter the next.
std::unique_ptr<State> passed_caches(const Runner& runner, const StateOptions& options, CacheKeeper keeper = {});

/// [B, ...] of [B, S, ...].
Tensor last_position(const Tensor& all);

}  // namespace burnish
