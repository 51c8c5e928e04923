#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/plan.h"
#include "runtime/runner.h"

namespace burnish {

class GrowingMemory {
 public:
  /// What it held is lost if it has to grow.
  std::byte* at_least(int64_t bytes);
  std::byte* start() const { return block_.get(); }

 private:
  std::shared_ptr<std::byte> block_;
  int64_t capacity_ = 0;
};

/// The sizes of one call of a plan, and the memory that follows from them. The memory only grows.
class Frame {
 public:
  /// `inputs` are in the plan's order and fit its signature. `kept_rows` is for a plan that skips padding.
  void bind(const Plan& plan, std::span<const TensorView> inputs, int64_t kept_rows, ThreadPool& pool);

  int64_t size(Plan::SizeId id) const { return sizes_[id]; }
  std::byte* buffer(int32_t index) const { return buffers_[index]; }

  /// Fails unless a step's result is what was inferred, which later steps rely on without looking.
  void check_as_planned(const Plan::Result& result, const TensorView& view) const;

  /// Does nothing when no output has elements.
  void run(const Kernel& kernel, std::span<const TensorView> inputs, std::span<const TensorView> outputs);

 private:
  ThreadPool* pool_ = nullptr;
  int64_t scratch_stride_ = 0;
  std::vector<int64_t> sizes_;
  std::vector<std::byte*> buffers_;
  GrowingMemory arena_;
  GrowingMemory workspace_;
};

/// Fails unless these are what a subgraph was planned for.
void check_block_arguments(const Types& planned, std::span<const Tensor> given);

/// Runs `work`, and adds its time to the step's entry.
void run_timed(const Plan::Step& step, Profile& profile, FunctionRef<void()> work);

}  // namespace burnish
