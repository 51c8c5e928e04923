#pragma once

#include <algorithm>

#include "base/arithmetic.h"
#include "base/thread_pool.h"

namespace burnish::cpu {

/// Runs `work(first, end, thread)` over [0, count), in tasks that are long enough to be worth another core's attention.
/// An item's cost is counted in elements that are added or copied, of which a core does several in a nanosecond.
template <class Work>
void parallel_work(ThreadPool& pool, int64_t count, int64_t item_cost, const Work& work) {
  constexpr int64_t kTaskCost = 32768;
  const int64_t step = ceil_div(kTaskCost, std::max<int64_t>(item_cost, 1));
  if (count <= step || pool.size() == 1) return work(0, count, 0);
  pool.parallel_for(ceil_div(count, step),
                    [&](int64_t task, int thread) { work(task * step, std::min(count, (task + 1) * step), thread); });
}

}  // namespace burnish::cpu
