#include "runners/engine_runner.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/error.h"
#include "base/version.h"
#include "compiler/compiled_model.h"
#include "formats/onnx/standard.h"
#include "runners/gpu_engine.h"
#include "runtime/context.h"
#include "runtime/kept_caches.h"

namespace burnish {
namespace {

std::string describe_cpu(int threads) {
  return text("{}, {}, {} threads, Burnish {}", cpu_name(), best_isa(), threads > 0 ? threads : available_cores(),
              version());
}

class CpuEngine : public EngineRunner {
 public:
  CpuEngine(const Graph& graph, const EngineOptions& options, const Artifact& origin)
      : EngineRunner(graph, origin.file, {describe_cpu(options.threads), origin.hints.winners}),
        pool_(options.threads),
        compiled_(graph, best_isa(), options.fuse, pool_) {}

  std::string device() const override { return "cpu"; }

  std::unique_ptr<State> new_state(const StateOptions& options) const override {
    const DecodingPlan* plan = compiled_.decoding_plan();
    if (plan == nullptr) return Runner::new_state(options);
    const auto guard = [this](std::span<const TensorView> inputs) {
      check_file();
      return compiled_.is_usual(inputs);
    };
    return kept_caches(*this, *plan, guard, pool_, options);
  }

 private:
  struct Caller {
    Context context;
    std::vector<TensorView> inputs;
  };

  std::vector<Tensor> compute(std::span<const NamedTensor> inputs, std::span<const size_t> outputs,
                              const RunOptions& options) const override {
    check_file();
    const Tuning::Scope tuned(tuning());
    std::unique_ptr<Caller> caller = callers_.take();
    order_inputs(inputs, caller->inputs);
    const auto [plan, kept_rows] = compiled_.choose(outputs, caller->inputs);
    std::vector<Tensor> results = caller->context.run(plan, caller->inputs, kept_rows, pool_, options.profile);
    callers_.give_back(std::move(caller));
    return results;
  }

  mutable ThreadPool pool_;
  mutable CompiledModel compiled_;
  mutable Callers<Caller> callers_;
};

const std::string& device_for(const Hints& hints, const EngineOptions& options) {
  return options.device.empty() ? hints.device : options.device;
}

std::unique_ptr<Runner> open_part(const Model& model, const EngineOptions& options, const Artifact& origin) {
  const Graph& graph = model.part(options.part).graph;
  const std::string& device = device_for(origin.hints, options);
  check_device(origin.hints, options);
  if (const auto name = gpu::parse_device(device))
    return open_gpu_engine(graph, gpu::open_device(*name), device, origin);
  return std::make_unique<CpuEngine>(graph, options, origin);
}

// What an operator that the engine has cannot take or give in this node. Empty if its types say nothing.
std::string unsupported_type(const Graph& graph, const Node& node) {
  const auto* target = node.op == "Cast" ? std::get_if<int64_t>(node.attributes.find("to")) : nullptr;
  if (target != nullptr && *target == static_cast<int64_t>(DType::kString)) return "to string";
  for (const Values* values : {&node.inputs, &node.outputs}) {
    for (const ValueId value : *values) {
      const TensorType& type = graph.type(value);
      if (type.encoded) return "on a sequence, map or optional";
      if (type.present() && type.dtype != DType::kOpaque && !is_real(type.dtype)) return text("on {}", type.dtype);
    }
  }
  return "";
}

}  // namespace

std::vector<std::string> missing_operators(const Graph& graph) {
  std::set<std::string> names;
  std::set<std::string> downstream;  // Carried only because nothing says what they read, so they are not to blame.
  const auto is_untyped = [&](ValueId value) { return graph.type(value).dtype == DType::kOpaque; };
  for_each_node(graph.body, [&](const Node& node) {
    if (node.definition != nullptr) return;
    const std::string name = node.domain.empty() ? node.op : node.domain + '.' + node.op;
    if (onnx::definition_of({node.domain, node.op}) == nullptr) {
      names.insert(name);
    } else if (const std::string type = unsupported_type(graph, node); !type.empty()) {
      names.insert(text("{} ({})", name, type));
    } else if (std::ranges::any_of(node.inputs, is_untyped)) {
      downstream.insert(name);
    } else {
      names.insert(name + " (in this form)");
    }
  });
  if (names.empty()) names = std::move(downstream);
  return {names.begin(), names.end()};
}

void check_has_one_part(const Model& model, const std::filesystem::path& origin) {
  if (model.parts.size() < 2) return;
  fail("'{}' has several parts, so name one of them: {}", origin,
       join(model.parts | std::views::transform(&Part::name)));
}

void check_device(const Hints& hints, const EngineOptions& options) {
  try {
    if (const auto name = gpu::parse_device(device_for(hints, options))) gpu::open_device(*name);
  } catch (const Error& error) {
    if (!options.device.empty()) throw;
    fail("{}; the model was compiled for it, and also runs on the device cpu", error.what());
  }
}

std::unique_ptr<Runner> open_engine(const Model& model, const EngineOptions& options) {
  return open_part(model, options, {});
}

std::unique_ptr<Runner> open_engine(const Artifact& artifact, const EngineOptions& options) {
  if (options.part.empty()) check_has_one_part(artifact.model, artifact.file->path());
  return open_part(artifact.model, options, artifact);
}

std::unique_ptr<Runner> open_engine(const std::filesystem::path& artifact, const EngineOptions& options) {
  return open_engine(read_artifact(artifact), options);
}

std::string engine_warning(const Runner& runner) {
  const auto* engine = dynamic_cast<const EngineRunner*>(&runner);
  return engine != nullptr ? engine->warning() : "";
}

}  // namespace burnish
