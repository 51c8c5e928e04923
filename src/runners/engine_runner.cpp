#include "runners/engine_runner.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/brief_lock.h"
#include "base/error.h"
#include "base/mapped_file.h"
#include "compiler/compiled_model.h"
#include "formats/onnx/standard.h"
#include "runtime/artifact.h"
#include "runtime/context.h"
#include "runtime/kept_caches.h"

namespace burnish {
namespace {

class EngineRunner : public Runner {
 public:
  EngineRunner(const Graph& graph, const EngineOptions& options, std::shared_ptr<const MappedFile> file)
      : file_(std::move(file)),
        signature_(signature_of(graph)),
        pool_(options.threads),
        compiled_(graph, best_isa(), options.fuse, pool_) {}

  std::string runtime() const override { return "burnish"; }
  std::string device() const override { return "cpu"; }
  const Signature& signature() const override { return signature_; }

  std::unique_ptr<State> new_state(const StateOptions& options) const override {
    const DecodingPlan* plan = compiled_.decoding_plan();
    if (plan == nullptr) return Runner::new_state(options);
    const auto guard = [this](std::span<const TensorView> inputs) {
      if (file_) file_->check_unchanged();
      return compiled_.is_usual(inputs);
    };
    return kept_caches(*this, *plan, guard, pool_, options);
  }

 private:
  /// What one call works with. Calls that overlap each take their own.
  struct Caller {
    Context context;
    std::vector<TensorView> inputs;
  };

  std::vector<Tensor> compute(std::span<const NamedTensor> inputs, std::span<const size_t> outputs,
                              const RunOptions& options) const override {
    if (file_) file_->check_unchanged();
    std::unique_ptr<Caller> caller = take_caller();
    caller->inputs.clear();
    for (const Port& port : signature_.inputs) {
      const TensorView* given = find_tensor(inputs, port.name);
      caller->inputs.push_back(given != nullptr ? *given : TensorView());
    }
    const auto [plan, kept_rows] = compiled_.choose(outputs, caller->inputs);
    std::vector<Tensor> results = caller->context.run(plan, caller->inputs, kept_rows, pool_, options.profile);
    const auto lock = brief_lock();
    idle_callers_.push_back(std::move(caller));
    return results;
  }

  std::unique_ptr<Caller> take_caller() const {
    const auto lock = brief_lock();
    if (idle_callers_.empty()) return std::make_unique<Caller>();
    std::unique_ptr<Caller> caller = std::move(idle_callers_.back());
    idle_callers_.pop_back();
    return caller;
  }

  std::shared_ptr<const MappedFile> file_;
  Signature signature_;
  mutable ThreadPool pool_;
  mutable CompiledModel compiled_;
  mutable std::vector<std::unique_ptr<Caller>> idle_callers_;  // Under `brief_lock`.
};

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

std::unique_ptr<Runner> open_engine(const Model& model, const EngineOptions& options) {
  return std::make_unique<EngineRunner>(model.part(options.part).graph, options, nullptr);
}

std::unique_ptr<Runner> open_engine(const std::filesystem::path& artifact, const EngineOptions& options) {
  const auto [model, file] = read_artifact(artifact);
  if (options.part.empty()) check_has_one_part(model, artifact);
  return std::make_unique<EngineRunner>(model.part(options.part).graph, options, file);
}

}  // namespace burnish
