#include "runtime/gpu/memory_pool.h"

#include <bit>

#include "base/arithmetic.h"

namespace burnish::gpu {

struct MemoryPool::Shelves {
  static constexpr int64_t kMostIdleBytes = 512 << 20;

  std::mutex mutex;
  std::multimap<int64_t, Memory> idle;
  int64_t idle_bytes = 0;
  int64_t lent_bytes = 0;

  Memory lend(int64_t size) {
    const std::scoped_lock lock(mutex);
    const auto found = idle.find(size);
    if (found == idle.end()) return nullptr;
    idle_bytes -= size;
    return std::move(idle.extract(found).mapped());
  }

  void take_back(int64_t size, const Memory& block) {
    const std::scoped_lock lock(mutex);
    lent_bytes -= size;
    // Sizes that have gone out of use, as a growing cache's do, make way.
    if (idle_bytes + size > kMostIdleBytes) {
      idle.clear();
      idle_bytes = 0;
    }
    idle.emplace(size, block);
    idle_bytes += size;
  }
};

MemoryPool::MemoryPool(std::function<Memory(int64_t)> allocate)
    : allocate_(std::move(allocate)), shelves_(std::make_shared<Shelves>()) {}

Memory MemoryPool::take(int64_t bytes) {
  // Four sizes to each doubling.
  const auto least = std::max<uint64_t>(bytes, 1024);
  const int64_t size = round_up(static_cast<int64_t>(least), static_cast<int64_t>(std::bit_floor(least) / 4));
  Memory block = shelves_->lend(size);
  if (!block) block = allocate_(size);
  const std::scoped_lock lock(shelves_->mutex);
  shelves_->lent_bytes += size;
  return {block.get(), [shelves = shelves_, size, block](void*) { shelves->take_back(size, block); }};
}

int64_t MemoryPool::lent_bytes() const {
  const std::scoped_lock lock(shelves_->mutex);
  return shelves_->lent_bytes;
}

}  // namespace burnish::gpu
