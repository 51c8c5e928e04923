#include "flows/drafts/successor.h"

#include "ir/evaluator.h"
#include "workflow/export/stand_in.h"

namespace burnish::flows {
namespace {

class Successor : public Runner {
 public:
  Successor(Signature signature, const Piece& piece, std::shared_ptr<const Runner> runner)
      : signature_(std::move(signature)), piece_(piece), runner_(std::move(runner)) {}

  std::string runtime() const override { return runner_->runtime(); }
  std::string device() const override { return runner_->device(); }
  const Signature& signature() const override { return signature_; }

 private:
  std::vector<Tensor> compute(std::span<const NamedTensor> inputs, std::span<const size_t> outputs,
                              const RunOptions& options) const override {
    std::vector<std::string> names;
    for (const size_t position : outputs) {
      const std::string name = renamed(signature_.outputs[position].name);
      if (!piece_.opened_outputs.contains(name)) {
        names.push_back(name);
        continue;
      }
      for (const std::string& operand : piece_.opened_outputs.at(name).second) names.push_back(renamed(operand));
    }
    const std::vector<Tensor> answers =
        runner_->run(call_after(piece_, runner_->signature(), {inputs.begin(), inputs.end()}), names, options);
    std::vector<Tensor> results;
    results.reserve(outputs.size());
    for (auto next = answers.begin(); const size_t position : outputs) {
      const Port& port = signature_.outputs[position];
      const auto opened = piece_.opened_outputs.find(renamed(port.name));
      const auto first = next;
      next += opened == piece_.opened_outputs.end() ? 1 : std::ssize(opened->second.second);
      const Tensor result = next == first + 1 ? *first : evaluate(opened->second.first, {first, next}).front();
      const DType dtype = port.type.dtype;
      results.push_back(result.dtype != dtype && is_real(dtype) ? Tensor::cast_of(result, dtype) : result);
    }
    return results;
  }

  std::string renamed(const std::string& output) const {
    return piece_.outputs.contains(output) ? piece_.outputs.at(output) : output;
  }

  Signature signature_;
  const Piece& piece_;
  std::shared_ptr<const Runner> runner_;
};

}  // namespace

Batch call_after(const Piece& piece, const Signature& signature, const Batch& call) {
  return inputs_for(signature, piece.translated(call));
}

std::unique_ptr<Runner> as_before(Signature signature, const Piece& piece, std::shared_ptr<const Runner> runner) {
  return std::make_unique<Successor>(std::move(signature), piece, std::move(runner));
}

}  // namespace burnish::flows
