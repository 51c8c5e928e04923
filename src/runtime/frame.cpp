#include "runtime/frame.h"

#include <algorithm>
#include <chrono>

#include "base/arithmetic.h"
#include "base/memory.h"

namespace burnish {

std::byte* GrowingMemory::at_least(int64_t bytes) {
  if (bytes <= capacity_ && block_) return block_.get();
  // Freed first, so that the old and new blocks are never held together. The margin costs nothing until it is
  // touched, and spares slowly growing inputs a new block on each call.
  *this = {};
  const int64_t with_margin = checked_add(bytes, bytes / 4);
  block_ = allocate(with_margin);
  capacity_ = with_margin;
  return block_.get();
}

void Frame::bind(const Plan& plan, std::span<const TensorView> inputs, int64_t kept_rows, ThreadPool& pool) {
  const auto size_of = [&](const std::string& name) {
    const Plan::Symbol& symbol = *std::ranges::find(plan.symbols, name, &Plan::Symbol::name);
    return symbol.input == Plan::Symbol::kKeptRows ? kept_rows : inputs[symbol.input].shape[symbol.axis];
  };
  sizes_.clear();
  for (const Dim& size : plan.sizes) sizes_.push_back(size.evaluate(size_of));

  // A size is negative only for inputs that some step will refuse.
  const auto bytes_of = [&](Plan::SizeId buffer) {
    return checked_add(std::max<int64_t>(sizes_[buffer], 0), kCacheLine - 1) / kCacheLine * kCacheLine;
  };
  pool_ = &pool;
  scratch_stride_ = round_up(plan.scratch_bytes, kCacheLine);
  const int64_t scratch_bytes = scratch_stride_ * pool.size();
  int64_t needed = scratch_bytes;
  for (const Plan::SizeId buffer : plan.buffers) needed = checked_add(needed, bytes_of(buffer));
  std::byte* next = arena_.at_least(needed) + scratch_bytes;
  buffers_.clear();
  for (const Plan::SizeId buffer : plan.buffers) {
    buffers_.push_back(next);
    next += bytes_of(buffer);
  }
}

void Frame::check_as_planned(const Plan::Result& result, const TensorView& view) const {
  const auto fits = [&](Plan::SizeId planned, int64_t size) {
    return planned == Plan::kLate || sizes_[planned] == size;
  };
  if (view.dtype == result.dtype && (!result.shape || std::ranges::equal(*result.shape, view.shape, fits))) return;
  fail("its result is {}{}, which is not what the engine planned for", view.dtype, view.shape);
}

void Frame::run(const Kernel& kernel, std::span<const TensorView> inputs, std::span<const TensorView> outputs) {
  if (std::ranges::all_of(outputs, [](const TensorView& view) { return view.count() == 0; })) return;
  KernelCall call{inputs, outputs, *pool_, arena_.start(), scratch_stride_};
  call.workspace = workspace_.at_least(kernel.workspace_bytes(call));
  kernel.run(call);
}

void check_block_arguments(const Types& planned, std::span<const Tensor> given) {
  if (planned.size() != given.size()) fail("its subgraph takes {} inputs, not {}", planned.size(), given.size());
  const auto fits = [](const Dim& dim, int64_t size) { return dim.value().value_or(size) == size; };
  for (size_t i = 0; i < given.size(); ++i) {
    const TensorType& type = planned[i];
    if (type.dtype == given[i].dtype && (!type.shape || std::ranges::equal(*type.shape, given[i].shape, fits)))
      continue;
    fail("input {} of its subgraph must be {}, but it is {}{}", i, type, given[i].dtype, given[i].shape);
  }
}

void run_timed(const Plan::Step& step, Profile& profile, FunctionRef<void()> work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  const bool reference = step.mode == Plan::Step::Mode::kEvaluated || step.kernel->is_reference();
  Profile::Entry& entry = profile.operators[reference ? step.label + " (reference)" : step.label];
  entry.seconds += elapsed.count();
  ++entry.calls;
}

}  // namespace burnish
