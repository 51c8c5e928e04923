#include "runtime/context.h"

#include <algorithm>

#include "base/error.h"
#include "ir/evaluator.h"

namespace burnish {
namespace {

using Mode = Plan::Step::Mode;
using Space = Plan::Place::Space;

}  // namespace

/// One run of one plan.
class Context::Call {
 public:
  Call(Context& context, const Plan& plan, ThreadPool& pool, Profile* profile)
      : context_(context), plan_(plan), pool_(pool), profile_(profile), outputs_(plan.outputs.size()) {}

  std::vector<Tensor> run(std::span<const TensorView> inputs, int64_t kept_rows) {
    context_.frame_.bind(plan_, inputs, kept_rows, pool_);
    if (std::ssize(context_.slots_) < plan_.slots) context_.slots_.resize(plan_.slots);
    if (std::ssize(context_.growing_) < plan_.growing_buffers) context_.growing_.resize(plan_.growing_buffers);
    std::ranges::copy(inputs, context_.slots_.begin() + 1);
    for (const Plan::Step& step : plan_.steps) {
      try {
        const bool timed = profile_ != nullptr && step.mode != Mode::kBlocks && !step.label.empty();
        timed ? run_timed(step, *profile_, [&] { run(step); }) : run(step);
      } catch (const Error& error) {
        fail("{}: {}", step.node, error.what());
      }
    }
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const TensorView& value = view_of(plan_.outputs[i].slot);
      outputs_[i] = plan_.outputs[i].copied ? Tensor::copy_of(value) : Tensor{value, std::move(outputs_[i].owner)};
    }
    return std::move(outputs_);
  }

 private:
  const TensorView& view_of(Plan::Slot slot) const {
    if (slot < 0) return plan_.constants[~slot];
    return context_.slots_[slot];
  }

  void run(const Plan::Step& step) {
    if (step.mode == Mode::kBlocks || step.mode == Mode::kEvaluated) return run_owning(step);
    std::vector<TensorView>& operands = context_.operands_;
    operands.clear();
    for (const Plan::Slot slot : step.inputs) operands.push_back(view_of(slot));
    operands.resize(step.inputs.size() + step.results.size());
    const std::span<const TensorView> inputs = std::span(operands).first(step.inputs.size());
    const std::span<TensorView> outputs = std::span(operands).last(step.results.size());
    if (step.mode == Mode::kChecked) infer_extents(*step.node.definition, step.node.attributes, inputs, outputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Plan::Result& result = step.results[i];
      if (step.mode == Mode::kChecked) {
        context_.frame_.check_as_planned(result, outputs[i]);
      } else {
        outputs[i].dtype = result.dtype;
        for (const Plan::SizeId size : *result.shape) outputs[i].shape.push_back(context_.frame_.size(size));
      }
      outputs[i].data = result.place.space == Space::kView ? inputs[0].data : memory_for(result.place, outputs[i]);
      context_.slots_[result.slot] = outputs[i];
    }
    if (step.kernel) context_.frame_.run(*step.kernel, inputs, outputs);
  }

  void* memory_for(const Plan::Place& place, const TensorView& view) {
    if (place.space == Space::kArena) return context_.frame_.buffer(place.index);
    if (place.space == Space::kGrowing) return context_.growing_[place.index].at_least(view.size_bytes());
    return (outputs_[place.index] = Tensor::allocate(view.dtype, view.shape)).data;
  }

  // A step that makes its own tensors.
  void run_owning(const Plan::Step& step) {
    std::vector<Tensor> inputs;
    inputs.reserve(step.inputs.size());
    for (const Plan::Slot slot : step.inputs) inputs.push_back(Tensor::borrow(view_of(slot)));
    const auto run_block = [&](size_t block, std::span<const Tensor> arguments) {
      if (block >= step.blocks.size()) fail("a subgraph is missing");
      return run(step.blocks[block], arguments);
    };
    const std::vector<Tensor> made =
        step.mode == Mode::kEvaluated
            ? evaluate(step.node, inputs)
            : step.node.definition->run_blocks({step.node.attributes, inputs, step.result_types, run_block});
    if (made.size() < step.results.size()) fail("it gave {} of its {} outputs", made.size(), step.results.size());
    for (size_t i = 0; i < step.results.size(); ++i) {
      const Plan::Result& result = step.results[i];
      context_.frame_.check_as_planned(result, made[i]);
      TensorView& kept = context_.slots_[result.slot] = made[i];
      kept.data = memory_for(result.place, kept);
      std::copy_n(made[i].bytes(), kept.size_bytes(), kept.bytes());
    }
  }

  std::vector<Tensor> run(const Plan::Subplan& block, std::span<const Tensor> arguments) {
    check_block_arguments(block.plan->arguments, arguments);
    std::vector<TensorView> inputs(arguments.begin(), arguments.end());
    for (const Plan::Slot slot : block.captured) inputs.push_back(view_of(slot));
    if (!context_.inner_) context_.inner_ = std::make_unique<Context>();
    return context_.inner_->run(*block.plan, inputs, 0, pool_, profile_);
  }

  Context& context_;
  const Plan& plan_;
  ThreadPool& pool_;
  Profile* profile_;
  std::vector<Tensor> outputs_;
};

std::vector<Tensor> Context::run(const Plan& plan, std::span<const TensorView> inputs, int64_t kept_rows,
                                 ThreadPool& pool, Profile* profile) {
  return Call(*this, plan, pool, profile).run(inputs, kept_rows);
}

}  // namespace burnish
