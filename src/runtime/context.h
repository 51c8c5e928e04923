#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/frame.h"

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

  Frame frame_;
  std::vector<TensorView> slots_;
  std::vector<TensorView> operands_;
  std::vector<GrowingMemory> growing_;
  /// For subgraphs.
  std::unique_ptr<Context> inner_;
};

}  // namespace burnish
