#include "runtime/context.h"

#include <algorithm>
#include <chrono>

#include "base/arithmetic.h"
#include "base/memory.h"

namespace burnish {
namespace {

void run_step(const Plan::Step& step, const KernelCall& call, Profile* profile) {
  if (std::ranges::all_of(call.outputs, [](const TensorView& output) { return output.count() == 0; })) return;
  if (profile == nullptr) return step.kernel->run(call);
  const auto start = std::chrono::steady_clock::now();
  step.kernel->run(call);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  Profile::Entry& entry = profile->operators[step.label];
  entry.seconds += elapsed.count();
  ++entry.calls;
}

}  // namespace

std::vector<Tensor> Context::run(const Plan& plan, std::span<const TensorView> inputs, int64_t kept_rows,
                                 ThreadPool& pool, Profile* profile) {
  const int64_t scratch_stride = round_up(plan.scratch_bytes, kCacheLine);
  bind_sizes(plan, inputs, kept_rows);
  bind_arena(plan, scratch_stride * pool.size());
  std::vector<Tensor> results;
  results.reserve(plan.outputs.size());
  for (const Plan::Operand& output : plan.outputs) results.push_back(Tensor::allocate(output.dtype, shape_of(output)));

  const auto address_of = [&](const Plan::Place& place) -> void* {
    switch (place.space) {
      case Plan::Place::Space::kInput: return inputs[place.index].data;
      case Plan::Place::Space::kConstant: return plan.constants[place.index].data;
      case Plan::Place::Space::kArena: return buffers_[place.index];
      case Plan::Place::Space::kOutput: return results[place.index].data;
      default: return nullptr;
    }
  };
  for (const Plan::Step& step : plan.steps) {
    operands_.clear();
    for (const auto* operands : {&step.inputs, &step.outputs}) {
      for (const Plan::Operand& operand : *operands) {
        operands_.push_back({operand.dtype, shape_of(operand), address_of(operand.place)});
      }
    }
    const std::span<const TensorView> views = operands_;
    run_step(step,
             {views.first(step.inputs.size()), views.last(step.outputs.size()), pool, arena_.get(), scratch_stride},
             profile);
  }
  return results;
}

void Context::bind_sizes(const Plan& plan, std::span<const TensorView> inputs, int64_t kept_rows) {
  const auto size_of = [&](const std::string& name) {
    const Plan::Symbol& symbol = *std::ranges::find(plan.symbols, name, &Plan::Symbol::name);
    return symbol.input == Plan::Symbol::kKeptRows ? kept_rows : inputs[symbol.input].shape[symbol.axis];
  };
  sizes_.clear();
  for (const Dim& size : plan.sizes) sizes_.push_back(size.evaluate(size_of));
}

void Context::bind_arena(const Plan& plan, int64_t scratch_bytes) {
  int64_t needed = scratch_bytes;
  for (const Plan::SizeId buffer : plan.buffers) needed = checked_add(needed, round_up(sizes_[buffer], kCacheLine));
  if (needed > capacity_) {
    // Freed first, so that the old and new arenas are never held together. The margin costs nothing until it is
    // touched, and spares slowly growing inputs a new arena on each call.
    arena_.reset();
    capacity_ = 0;
    const int64_t with_margin = checked_add(needed, needed / 4);
    arena_ = allocate(with_margin);
    capacity_ = with_margin;
  }
  buffers_.clear();
  std::byte* next = arena_.get() + scratch_bytes;
  for (const Plan::SizeId buffer : plan.buffers) {
    buffers_.push_back(next);
    next += round_up(sizes_[buffer], kCacheLine);
  }
}

Extents Context::shape_of(const Plan::Operand& operand) const {
  Extents shape;
  for (const Plan::SizeId size : operand.shape) shape.push_back(sizes_[size]);
  return shape;
}

}  // namespace burnish
