#pragma once

#include <array>
#include <type_traits>

#include "base/extents.h"
#include "base/thread_pool.h"
#include "runtime/cpu/block_copy.h"

namespace burnish::cpu {

/// Runs `work(first, end)` over [0, count), for items that each move `item_bytes`. Few bytes stay on this thread.
void parallel_moves(ThreadPool& pool, int64_t count, int64_t item_bytes, FunctionRef<void(int64_t, int64_t)> work);

/// Calls `work(bytes)`, with the size as a constant where it is an element's, so that a memcpy of it is one move.
template <class Work>
void with_item_size(int64_t bytes, const Work& work) {
  switch (bytes) {
    case 1: return work(std::integral_constant<int64_t, 1>());
    case 2: return work(std::integral_constant<int64_t, 2>());
    case 4: return work(std::integral_constant<int64_t, 4>());
    case 8: return work(std::integral_constant<int64_t, 8>());
    default: return work(bytes);
  }
}

/// A copy of a box of items between two layouts, which is what most movement operators are.
class StridedCopy {
 public:
  StridedCopy(const std::byte* from, std::byte* to, int64_t item_bytes)
      : from_(from), to_(to), item_bytes_(item_bytes) {}

  /// Axes come in the target's order, outermost first.
  void add_axis(const CopyAxis& axis);
  /// Only once.
  void run(ThreadPool& pool, BlockCopier transposer = copy_items);

 private:
  CopyAxis take_axis(int axis);

  const std::byte* from_;
  std::byte* to_;
  int64_t item_bytes_;
  std::array<CopyAxis, 2 * kMaxRank> axes_;  // A Tile has two for each of its own.
  int rank_ = 0;
  bool empty_ = false;
};

}  // namespace burnish::cpu
