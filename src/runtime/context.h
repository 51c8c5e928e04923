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
  void bind_sizes(const Plan& plan, std::span<const TensorView> inputs, int64_t kept_rows);
  void bind_arena(const Plan& plan, int64_t scratch_bytes);
  Extents shape_of(const Plan::Operand& operand) const;

  std::vector<int64_t> sizes_;
  std::vector<std::byte*> buffers_;
  std::vector<TensorView> operands_;
  std::shared_ptr<std::byte> arena_;
  int64_t capacity_ = 0;
};

}  // namespace burnish
