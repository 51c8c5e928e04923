#include "compiler/gpu/compiled_graph.h"

#include <algorithm>
#include <unordered_set>

#include "base/brief_lock.h"
#include "compiler/cpu_kernels.h"
#include "compiler/elementwise_fusion.h"
#include "compiler/gpu/kernels.h"
#include "compiler/gpu/lowering.h"
#include "compiler/planner.h"
#include "ir/rewriter.h"
#include "passes/outputs.h"
#include "runtime/gpu/kernel.h"

namespace burnish {
namespace {

using Visit = FunctionRef<void(const Plan&, const Plan::Step&, const gpu::DeviceKernel&)>;

void for_each_kernel(const Plan& plan, Visit visit) {
  for (const Plan::Step& step : plan.steps) {
    if (const auto* kernel = dynamic_cast<const gpu::DeviceKernel*>(step.kernel.get())) visit(plan, step, *kernel);
    for (const Plan::Subplan& block : step.blocks) for_each_kernel(*block.plan, visit);
  }
}

/// Decides, in the graph's order, which side runs each node. The host does the arithmetic of shapes: what is small and
/// follows from them and from weights.
class Sides {
 public:
  Sides(const Graph& graph, const gpu::Target& target, std::set<std::string>* left_to_cpu)
      : graph_(graph), usage_(graph), target_(target), left_to_cpu_(left_to_cpu) {}

  std::unique_ptr<Kernel> make_kernel(const Node& node) {
    const auto is_settled = [&](ValueId input) { return this->is_settled(input); };
    const auto is_small = [&](ValueId output) {
      const TensorType& type = graph_.type(output);
      return type.shape && element_count(*type.shape).value().value_or(kMaxContents + 1) <= kMaxContents;
    };
    const bool settles =
        node.is("Shape") || node.is("Size") ||
        (node.definition->kind != Operator::Kind::kRandom && std::ranges::all_of(node.inputs, is_settled));
    const bool host_has_it = node.definition->reference != nullptr || !program_of(node).empty();
    if (!settles || !host_has_it || !std::ranges::all_of(node.outputs, is_small)) {
      if (auto kernel = make_gpu_kernel(graph_, node, target_)) return kernel;
    }
    if (settles) settled_.insert(node.outputs.begin(), node.outputs.end());
    if (!settles && left_to_cpu_ != nullptr) left_to_cpu_->insert(node.op);
    return make_cpu_kernel(graph_, node, best_isa());
  }

 private:
  bool is_settled(ValueId value) const {
    if (value == ValueId::kNone || graph_.constant(value) || settled_.contains(value)) return true;
    const Node* view = usage_.producer(value);
    return view != nullptr && view->definition->kind == Operator::Kind::kView && is_settled(view->inputs[0]);
  }

  const Graph& graph_;
  Usage usage_;
  const gpu::Target& target_;
  std::set<std::string>* left_to_cpu_;
  std::unordered_set<ValueId> settled_;
};

}  // namespace

GpuGraph::GpuGraph(const Graph& graph, gpu::Target target)
    : target_(std::move(target)), graph_(lower_for_gpu(graph)), whole_(plan(graph_, &left_to_cpu_)) {}

Plan GpuGraph::plan(const Graph& graph, std::set<std::string>* left_to_cpu) const {
  Sides sides(graph, target_, left_to_cpu);
  return make_plan(graph, [&](const Graph&, const Node& node) { return sides.make_kernel(node); }, Weights::kLazy);
}

const Plan& GpuGraph::plan_for(std::span<const size_t> outputs) {
  if (outputs.size() == graph_.output_names.size() && std::ranges::is_sorted(outputs)) return whole_;
  const std::vector<size_t> key(outputs.begin(), outputs.end());
  if (const auto lock = brief_lock(); plans_.contains(key)) return plans_.at(key);
  // Planned with no lock held. Of first calls that overlap, one's work is kept.
  Plan made = plan(select_outputs(graph_, outputs), nullptr);
  const auto lock = brief_lock();
  return plans_.try_emplace(key, std::move(made)).first->second;
}

std::vector<gpu::Source> GpuGraph::sources(FunctionRef<bool(const std::string&)> wanted) const {
  std::vector<gpu::Source> sources;
  std::set<std::string> seen;
  for_each_kernel(whole_, [&](const Plan&, const Plan::Step&, const gpu::DeviceKernel& kernel) {
    std::ranges::copy_if(kernel.sources(wanted), std::back_inserter(sources),
                         [&](const gpu::Source& source) { return seen.insert(source.identity()).second; });
  });
  return sources;
}

void GpuGraph::load_weights(gpu::Residence& residence) const {
  for_each_kernel(whole_, [&](const Plan& plan, const Plan::Step& step, const gpu::DeviceKernel& kernel) {
    for (size_t input = 0; input < step.inputs.size(); ++input) {
      if (step.inputs[input] < 0 && !kernel.is_setting(input)) residence.weight(plan.weights[~step.inputs[input]]);
    }
  });
}

}  // namespace burnish
