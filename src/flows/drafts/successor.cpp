#include "flows/drafts/successor.h"

#include <algorithm>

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
    std::vector<std::string> names(outputs.size());
    std::ranges::transform(outputs, names.begin(), [&](size_t position) {
      const std::string& name = signature_.outputs[position].name;
      return piece_.outputs.contains(name) ? piece_.outputs.at(name) : name;
    });
    std::vector<Tensor> results =
        runner_->run(call_after(piece_, runner_->signature(), {inputs.begin(), inputs.end()}), names, options);
    for (size_t index = 0; index < results.size(); ++index) {
      const DType dtype = signature_.outputs[outputs[index]].type.dtype;
      if (results[index].dtype != dtype && is_real(dtype)) results[index] = Tensor::cast_of(results[index], dtype);
    }
    return results;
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
