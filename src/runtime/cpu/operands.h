#pragma once

// How kernels read their operands, whose types the compiler has checked. An absent operand gives a null pointer.
#include <algorithm>

#include "base/arithmetic.h"
#include "runtime/kernel.h"

namespace burnish::cpu {

inline float* floats(const TensorView& view) { return static_cast<float*>(view.data); }
inline const int64_t* integers(const TensorView& view) { return static_cast<const int64_t*>(view.data); }

/// The product of all axes but the last.
inline int64_t row_count(const TensorView& view) { return view.shape.count(0, view.shape.rank() - 1); }

/// `pointer + offset`, where null stays null.
template <class T>
T* advanced(T* pointer, int64_t offset) {
  return pointer == nullptr ? nullptr : pointer + offset;
}

/// The rows of each sequence: as `starts` lists them, or else the same number for all.
class Sequences {
 public:
  Sequences(const TensorView& starts, int64_t count, int64_t rows) : starts_(integers(starts)), length_(rows / count) {}

  int64_t start(int64_t sequence) const { return starts_ != nullptr ? starts_[sequence] : sequence * length_; }
  int64_t length(int64_t sequence) const { return start(sequence + 1) - start(sequence); }

 private:
  const int64_t* starts_;
  int64_t length_;
};

/// Runs `work(first, end, thread)` over [0, count) in parallel, for items of `item_size` elements that each take little
/// time.
template <class Work>
void parallel_ranges(ThreadPool& pool, int64_t count, int64_t item_size, const Work& work) {
  constexpr int64_t kElementsPerTask = 8192;  // About a microsecond: less is not worth another core's attention.
  const int64_t step = std::max<int64_t>(1, kElementsPerTask / item_size);
  pool.parallel_for(ceil_div(count, step),
                    [&](int64_t task, int thread) { work(task * step, std::min(count, (task + 1) * step), thread); });
}

}  // namespace burnish::cpu
