#pragma once

#include "runtime/gpu/device.h"

namespace burnish::gpu {

/// Lends blocks and takes them back, because a driver is slow to allocate and waits for the device to free.
/// Thread-safe, and a block may outlive it.
class MemoryPool {
 public:
  explicit MemoryPool(std::function<Memory(int64_t bytes)> allocate);

  Memory take(int64_t bytes);
  int64_t lent_bytes() const;

 private:
  struct Shelves;

  std::function<Memory(int64_t)> allocate_;
  std::shared_ptr<Shelves> shelves_;
};

}  // namespace burnish::gpu
