#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/plan.h"
#include "runtime/runner.h"

namespace burnish {

/// The memory of one call at a time, for any plan. It only grows, so once it has seen the largest shapes a call
/// allocates nothing but its results.
class Context {
 public:
  /// `inputs` are in the plan's order and fit its signature. `kept_rows` is for a plan that skips padding.
  std::vector<Tensor> run(const Plan& plan, std::span<const TensorView> inputs, int64_t kept_rows, ThreadPool& pool,
                          Profile* profile);

 private:
  class Call;

  struct Memory {
    std::shared_ptr<std::byte> block;
    int64_t capacity = 0;

    /// What it held is lost if it has to grow.
    std::byte* at_least(int64_t bytes);
  };

  std::vector<int64_t> sizes_;
  std::vector<std::byte*> buffers_;
  std::vector<TensorView> slots_;
  std::vector<TensorView> operands_;
  Memory arena_;
  Memory workspace_;
  std::vector<Memory> growing_;
  /// For subgraphs.
  std::unique_ptr<Context> inner_;
};

}  // namespace burnish
