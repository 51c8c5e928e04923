#pragma once

#include "ir/constant.h"
#include "runtime/gpu/memory_pool.h"

namespace burnish::gpu {

/// What all calls of one model share on a device. Thread-safe.
class Residence {
 public:
  Residence(Device& device, StoredCode code);

  /// Copied there on first use, and kept.
  Buffer weight(const ConstantPtr& constant);
  /// For the steps that the host runs.
  Tensor weight_on_host(const ConstantPtr& constant);

  Device& device;
  const StoredCode code;
  MemoryPool device_memory;
  MemoryPool pinned_memory;

 private:
  std::mutex mutex_;
  std::unique_ptr<Stream> stream_;
  std::unordered_map<ConstantPtr, Memory> on_device_;
  std::unordered_map<ConstantPtr, Tensor> on_host_;
};

}  // namespace burnish::gpu
