#pragma once

#include <cstdint>
#include <memory>

#include "base/function_ref.h"

namespace burnish {

/// Threads for short parallel loops. Workers spin briefly between loops and then sleep.
class ThreadPool {
 public:
  /// `task` is below the loop's count; `thread` is below `size()` and unique among those running the loop.
  using Task = FunctionRef<void(int64_t task, int thread)>;

  /// `threads` counts the caller; zero means `available_cores()`.
  explicit ThreadPool(int threads = 0);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int size() const { return size_; }

  /// The first of `count` tasks in a thread's share. Rounding up gives the caller, who is sure to be awake, task 0.
  int64_t share_start(int64_t count, int thread) const { return (count * thread + size_ - 1) / size_; }

  /// Runs every task and returns when all are done, without allocating. Each thread starts on its own contiguous
  /// share, in order, and then helps the others. The caller never waits for a worker that has not begun, so a busy
  /// machine or a forked child only loses speed. While another caller has the workers, this one works alone.
  /// Tasks must not throw.
  void parallel_for(int64_t count, Task task);

 private:
  class Team;

  int size_;
  std::unique_ptr<Team> team_;
};

}  // namespace burnish
