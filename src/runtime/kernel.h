#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/tensor.h"
#include "base/thread_pool.h"

namespace burnish {

/// One step's operands, in the order of its operator, and what it may work with.
struct KernelCall {
  std::span<const TensorView> inputs;
  std::span<const TensorView> outputs;
  ThreadPool& pool;
  std::byte* scratch;
  int64_t scratch_stride;
  /// Aligned to a cache line, and at least the kernel's `workspace_bytes`.
  std::byte* workspace = nullptr;

  /// Aligned to a cache line, and at least the kernel's `scratch_bytes`.
  std::byte* scratch_of(int thread) const { return scratch + thread * scratch_stride; }
};

/// The code of one step. It is shared by concurrent calls, and runs only when some output has elements, on
/// shapes that the operator's rule accepts. No output overlaps an input.
class Kernel {
 public:
  virtual ~Kernel() = default;
  virtual void run(const KernelCall& call) const = 0;
  /// For each thread, whatever the shapes.
  virtual int64_t scratch_bytes() const { return 0; }
  /// For all threads together, on the shapes of this call.
  virtual int64_t workspace_bytes(const KernelCall& /*call*/) const { return 0; }
  /// Whether this is only the operator's reference, which a profile points out.
  virtual bool is_reference() const { return false; }
};

}  // namespace burnish
