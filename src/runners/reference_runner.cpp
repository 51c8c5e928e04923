#include "runners/reference_runner.h"

#include "ir/evaluator.h"
#include "passes/outputs.h"

namespace burnish {
namespace {

class ReferenceRunner : public Runner {
 public:
  explicit ReferenceRunner(Graph graph) : graph_(std::move(graph)), signature_(signature_of(graph_)) {}

  std::string runtime() const override { return "reference"; }
  std::string device() const override { return "cpu"; }
  const Signature& signature() const override { return signature_; }

 private:
  std::vector<Tensor> compute(std::span<const NamedTensor> inputs, std::span<const size_t> outputs,
                              const RunOptions& /*options*/) const override {
    std::vector<Tensor> ordered;
    ordered.reserve(inputs.size());
    for (const ValueId input : graph_.body.inputs) {
      const Tensor* given = find_tensor(inputs, graph_[input].name);
      ordered.push_back(given != nullptr ? *given : graph_[input].preset->materialize());
    }
    std::vector<Tensor> results = evaluate(select_outputs(graph_, outputs), ordered);
    // A result may be an input, a constant or another result.
    for (Tensor& result : results) result = Tensor::copy_of(result);
    return results;
  }

  Graph graph_;
  Signature signature_;
};

}  // namespace

std::unique_ptr<Runner> open_reference(Graph graph) { return std::make_unique<ReferenceRunner>(std::move(graph)); }

}  // namespace burnish
