#include "base/thread_pool.h"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <system_error>
#include <thread>
#include <tuple>
#include <vector>

#include "base/cpu.h"
#include "base/error.h"
#include "base/memory.h"

namespace burnish {
namespace {

constexpr int kMaxThreads = 1024;

// Longer than the gap between two calls from a Python loop, and short enough to cost an idle server nothing.
constexpr std::chrono::microseconds kSpinTime{500};

// Spins until `done`, or returns false after kSpinTime.
template <class Condition>
bool spin_until(const Condition& done) {
  constexpr int kSpinsPerClockRead = 64;
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int spin = 0; spin < kSpinsPerClockRead; ++spin) {
      if (done()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("yield");
#endif
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace

class ThreadPool::Team {
 public:
  explicit Team(int size) : shares_(size) {
    try {
      for (int thread = 1; thread < size; ++thread) workers_.emplace_back([this, thread] { serve(thread); });
    } catch (const std::system_error& error) {
      stop();
      fail("could not start {} threads: {}", size, error.what());
    }
  }
  ~Team() { stop(); }
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  bool inherited_by_fork() const { return getpid() != process_; }

  bool try_run(const ThreadPool& pool, int64_t count, const Task& task) {
    if (taken_.exchange(true, std::memory_order_acquire)) return false;
    for (int thread = 0; thread < pool.size(); ++thread) {
      shares_[thread].next.store(pool.share_start(count, thread), std::memory_order_relaxed);
      shares_[thread].end = pool.share_start(count, thread + 1);
    }
    task_ = &task;
    inside_.store(0, std::memory_order_release);
    announce();
    work(0);
    if (inside_.fetch_or(kClosed, std::memory_order_acq_rel) != 0) {
      const auto all_left = [&] { return inside_.load(std::memory_order_acquire) == kClosed; };
      if (!spin_until(all_left)) {
        while (!all_left()) std::this_thread::yield();
      }
    }
    taken_.store(false, std::memory_order_release);
    return true;
  }

 private:
  static constexpr uint32_t kClosed = 1U << 31;

  struct alignas(kCacheLine) Share {
    std::atomic<int64_t> next;
    int64_t end = 0;
  };

  void announce() {
    ++loops_;
    if (sleepers_ > 0) loops_.notify_all();
  }

  void stop() {
    stopping_ = true;
    announce();
    for (std::thread& worker : workers_) worker.join();
  }

  void serve(int thread) {
    for (uint32_t seen = 0;;) {
      if (!spin_until([&] { return loops_.load(std::memory_order_relaxed) != seen; })) {
        ++sleepers_;
        loops_.wait(seen);
        --sleepers_;
      }
      seen = loops_;
      if (stopping_) return;
      if (enter()) {
        work(thread);
        inside_.fetch_sub(1, std::memory_order_release);
      }
    }
  }

  bool enter() {
    uint32_t state = inside_.load(std::memory_order_relaxed);
    while ((state & kClosed) == 0) {
      if (inside_.compare_exchange_weak(state, state + 1, std::memory_order_acquire)) return true;
    }
    return false;
  }

  void work(int thread) {
    for (size_t turn = 0; turn < shares_.size(); ++turn) {
      Share& share = shares_[(thread + turn) % shares_.size()];
      while (share.next.load(std::memory_order_relaxed) < share.end) {
        const int64_t index = share.next.fetch_add(1, std::memory_order_relaxed);
        if (index < share.end) (*task_)(index, thread);
      }
    }
  }

  // The loop's state shares one cache line, so that a worker learns of it in one transfer.
  alignas(kCacheLine) std::atomic<uint32_t> loops_ = 0;
  std::atomic<uint32_t> inside_ = kClosed;  // Workers in the loop; none may enter once it is closed.
  std::atomic<int> sleepers_ = 0;
  std::atomic<bool> stopping_ = false;
  const Task* task_ = nullptr;

  alignas(kCacheLine) std::atomic<bool> taken_ = false;
  alignas(kCacheLine) std::vector<Share> shares_;
  std::vector<std::thread> workers_;
  pid_t process_ = getpid();
};

ThreadPool::ThreadPool(int threads) : size_(threads == 0 ? available_cores() : threads) {
  if (size_ < 1 || size_ > kMaxThreads) fail("threads must be from 1 to {}, got {}", kMaxThreads, threads);
  if (size_ > 1) team_ = std::make_unique<Team>(size_);
}

ThreadPool::~ThreadPool() {
  // A forked child has none of the workers, so joining them would never end.
  if (team_ && team_->inherited_by_fork()) std::ignore = team_.release();
}

void ThreadPool::parallel_for(int64_t count, Task task) {
  if (count > 1 && team_ && team_->try_run(*this, count, task)) return;
  for (int64_t index = 0; index < count; ++index) task(index, 0);
}

}  // namespace burnish
