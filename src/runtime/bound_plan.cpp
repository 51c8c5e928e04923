#include "runtime/bound_plan.h"

#include <algorithm>

#include "base/error.h"
#include "base/memory.h"

namespace burnish {
namespace {

using Mode = Plan::Step::Mode;
using Space = Plan::Place::Space;

void fetch(const void* start, int64_t bytes) {
  for (int64_t at = 0; at < bytes; at += kCacheLine) __builtin_prefetch(static_cast<const std::byte*>(start) + at);
}

}  // namespace

template <class T>
void BoundPlan::Copies<T>::set(T changed) {
  if (changed == value) return;
  value = changed;
  for (T* const place : places) *place = changed;
}

bool BoundPlan::suits(const Plan& plan) {
  const auto is_sized = [](const Plan::Result& result) {
    return result.shape && std::ranges::count(*result.shape, Plan::kLate) == 0 && result.place.space != Space::kGrowing;
  };
  return plan.outputs.size() == 1 && !plan.outputs.front().copied &&
         std::ranges::all_of(plan.steps, [&](const Plan::Step& step) {
           return (step.mode == Mode::kProved || step.mode == Mode::kChecked) &&
                  std::ranges::all_of(step.results, is_sized);
         });
}

BoundPlan::BoundPlan(const Plan& plan, ThreadPool& pool)
    : plan_(plan), pool_(pool), sizes_(plan.sizes.size()), buffers_(plan.buffers.size()) {
  Makers makers(plan.slots);
  size_t operands = 1;
  for (const Plan::Step& step : plan.steps) {
    for (const Plan::Result& result : step.results) makers[result.slot] = {&step, &result};
    operands += step.inputs.size() + step.results.size();
  }
  // Neither may move once it is pointed into.
  operands_.reserve(operands);
  accepted_.reserve(plan.steps.size());
  for (const Plan::Step& step : plan.steps) {
    if (!step.kernel && step.mode == Mode::kProved) continue;
    const TensorView* const first = operands_.data() + operands_.size();
    for (const Plan::Slot slot : step.inputs) add_operand(slot, makers);
    for (const Plan::Result& result : step.results) add_operand(result.slot, makers);
    steps_.push_back({&step,
                      step.kernel.get(),
                      {first, step.inputs.size()},
                      {first + step.inputs.size(), step.results.size()},
                      step.mode == Mode::kChecked ? &accepted_.emplace_back() : nullptr});
  }
  add_operand(plan.outputs.front().slot, makers);
}

void BoundPlan::add_operand(Plan::Slot slot, const Makers& makers) {
  TensorView& operand = operands_.emplace_back();
  if (slot < 0) operand = plan_.constants[~slot];
  if (slot <= Plan::kAbsent) return;
  const Plan::Result* const result = makers[slot].second;
  if (result == nullptr) {
    input_uses_.emplace_back(slot - 1, &operand);
    return;
  }
  operand.dtype = result->dtype;
  for (const Plan::SizeId size : *result->shape) {
    operand.shape.push_back(0);
    sizes_[size].places.push_back(&operand.shape[operand.shape.rank() - 1]);
  }
  const auto made_at = [&](Plan::Slot made) { return made > 0 ? makers[made].second : nullptr; };
  while (made_at(slot) != nullptr && made_at(slot)->place.space == Space::kView) slot = makers[slot].first->inputs[0];
  if (const Plan::Result* const owner = made_at(slot)) {
    (owner->place.space == Space::kArena ? buffers_[owner->place.index] : output_).places.push_back(&operand.data);
  } else if (slot < 0) {
    operand.data = plan_.constants[~slot].data;
  } else {
    input_views_.emplace_back(slot - 1, &operand);
  }
}

void BoundPlan::bind(std::span<const TensorView> inputs) {
  frame_.bind(plan_, inputs, 0, pool_);
  for (int32_t size = 0; size < std::ssize(sizes_); ++size) sizes_[size].set(frame_.size(size));
  for (int32_t buffer = 0; buffer < std::ssize(buffers_); ++buffer) buffers_[buffer].set(frame_.buffer(buffer));
  output_.set(output_memory_.at_least(operands_.back().size_bytes()));
  for (const auto& [input, operand] : input_uses_) *operand = inputs[input];
  for (const auto& [input, operand] : input_views_) operand->data = inputs[input].data;
}

// A rule is slow, and allocates, so it is asked only when what it reads has changed: the shapes, and short operands,
// which may be settings.
void BoundPlan::check(const Step& step) {
  offered_.clear();
  const auto note = [&](const void* start, int64_t bytes) {
    offered_.insert(offered_.end(), static_cast<const std::byte*>(start), static_cast<const std::byte*>(start) + bytes);
  };
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    const TensorView& input = step.inputs[i];
    note(input.shape.begin(), input.shape.rank() * int64_t{sizeof(int64_t)});
    if (step.planned->inputs[i] > 0 && input.present() && input.shape.rank() <= 1) note(input.data, input.size_bytes());
  }
  for (const TensorView& output : step.outputs)
    note(output.shape.begin(), output.shape.rank() * int64_t{sizeof(int64_t)});
  if (offered_ == *step.accepted) return;
  std::vector<TensorView> inferred(step.outputs.size());
  infer_extents(*step.planned->node.definition, step.planned->node.attributes, step.inputs, inferred);
  for (size_t i = 0; i < inferred.size(); ++i) frame_.check_as_planned(step.planned->results[i], inferred[i]);
  *step.accepted = offered_;
}

TensorView BoundPlan::run(std::span<const TensorView> inputs, Profile* profile) {
  constexpr int64_t kKernelBytes = 512;  // About what a kernel's own fields take.
  bind(inputs);
  for (const Step& step : steps_) {
    if (&step != &steps_.back()) {
      const Step& next = *(&step + 1);
      fetch(next.inputs.data(), static_cast<int64_t>(next.inputs.size_bytes() + next.outputs.size_bytes()));
      if (next.kernel != nullptr) fetch(next.kernel, kKernelBytes);
    }
    try {
      if (step.accepted != nullptr) check(step);
      if (step.kernel == nullptr) continue;
      const auto work = [&] { frame_.run(*step.kernel, step.inputs, step.outputs); };
      profile != nullptr ? run_timed(*step.planned, *profile, work) : work();
    } catch (const Error& error) {
      fail("{}: {}", step.planned->node, error.what());
    }
  }
  return operands_.back();
}

}  // namespace burnish
