#include "runners/gpu_engine.h"

#include <algorithm>
#include <ranges>

#include "compiler/call_forms.h"
#include "compiler/gpu/compiled_graph.h"
#include "runtime/gpu/context.h"
#include "runtime/passed_caches.h"

namespace burnish {
namespace {

CallForms<GpuGraph> compile_for(const Graph& graph, const gpu::Target& target) {
  return {graph, true, [target](const Graph& form) { return std::make_unique<GpuGraph>(form, target); }};
}

std::string describe(const gpu::Device::Facts& facts) {
  return text("{}, {}, kernels {}", facts.name, facts.target.api, gpu::kernels_version());
}

std::string warning_for(const GpuGraph& graph) {
  if (graph.left_to_cpu().empty()) return "";
  return text("the GPU has no kernel for these operators, so they run on the CPU, which is slow: {}",
              join(graph.left_to_cpu()));
}

class GpuEngine : public EngineRunner {
 public:
  GpuEngine(const Graph& graph, gpu::Device& device, std::string name, const Artifact& origin)
      : EngineRunner(graph, origin.file, {describe(device.facts()), origin.hints.winners}),
        name_(std::move(name)),
        residence_(device, origin.hints.code),
        forms_(compile_for(graph, device.facts().target)) {
    forms_.usual().load_weights(residence_);
  }

  std::string device() const override { return name_; }

  std::string warning() const override { return warning_for(forms_.usual()); }

  // The caches stay on the device from one call to the next.
  std::unique_ptr<State> new_state(const StateOptions& options) const override {
    const auto context = std::make_shared<gpu::Context>(residence_, pool_);
    const auto advance = [this, context](std::span<const NamedTensor> inputs, std::span<const std::string> names,
                                         Profile* profile) {
      signature().check(inputs);
      std::vector<size_t> outputs(names.size());
      std::ranges::transform(names, outputs.begin(),
                             [&](const std::string& name) { return signature().output_index(name); });
      return run_in(*context, inputs, outputs, profile, 1);
    };
    return passed_caches(*this, options, {advance, [context](const Tensor& cache) { return context->on_host(cache); }});
  }

 private:
  std::vector<Tensor> compute(std::span<const NamedTensor> inputs, std::span<const size_t> outputs,
                              const RunOptions& options) const override {
    std::unique_ptr<gpu::Context> context = contexts_.take(residence_, pool_);
    std::vector<Tensor> results = run_in(*context, inputs, outputs, options.profile, outputs.size());
    contexts_.give_back(std::move(context));
    return results;
  }

  std::vector<Tensor> run_in(gpu::Context& context, std::span<const NamedTensor> given, std::span<const size_t> outputs,
                             Profile* profile, size_t first_left) const {
    check_file();
    const Tuning::Scope tuned(tuning());
    std::vector<TensorView> views;
    order_inputs(given, views);
    const Plan& plan = forms_.for_call(views).plan_for(outputs);
    std::vector<Tensor> inputs(views.size());
    for (size_t i = 0; i < views.size(); ++i) {
      const Tensor* own = find_tensor(given, signature().inputs[i].name);
      inputs[i] = own != nullptr ? *own : Tensor::borrow(views[i]);
    }
    return context.run(plan, inputs, profile, first_left);
  }

  std::string name_;
  /// The host has little more to do than the arithmetic of shapes.
  mutable ThreadPool pool_{1};
  mutable gpu::Residence residence_;
  mutable CallForms<GpuGraph> forms_;
  mutable Callers<gpu::Context> contexts_;
};

}  // namespace

std::unique_ptr<EngineRunner> open_gpu_engine(const Graph& graph, gpu::Device& device, std::string name,
                                              const Artifact& origin) {
  return std::make_unique<GpuEngine>(graph, device, std::move(name), origin);
}

GpuNeeds gpu_needs(const Graph& graph, const gpu::Target& target, const Tuning::Winners& winners) {
  const CallForms<GpuGraph> forms = compile_for(graph, target);
  const auto wins = [&](const std::string& variant) {
    return std::ranges::count(winners | std::views::values, variant) > 0;
  };
  return {forms.usual().sources(wins), warning_for(forms.usual())};
}

}  // namespace burnish
