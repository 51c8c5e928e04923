#pragma once

#include <memory>
#include <vector>

#include "runners/worker.h"
#include "workflow/calls/batch.h"

namespace burnish::flows {

/// The parts of a split model as one. It takes what no earlier part gives, and gives the outputs of all.
class Chain : public Worker {
 public:
  explicit Chain(std::vector<std::unique_ptr<Worker>> links);

  std::string runtime() const override { return links_.front()->runtime(); }
  std::string device() const override { return links_.front()->device(); }
  const Signature& signature() const override { return signature_; }

  std::vector<double> time(std::span<const NamedTensor> inputs, std::span<const std::string> outputs,
                           int repeats) const override;
  std::vector<StreamTime> time_stream(const Steps& steps, int repeats) const override;

  /// What each part is given, and after those every value that was given or made.
  std::vector<Batch> calls_for(std::span<const NamedTensor> inputs) const;

 private:
  std::vector<Tensor> compute(std::span<const NamedTensor> inputs, std::span<const size_t> outputs,
                              const RunOptions& options) const override;

  std::vector<std::unique_ptr<Worker>> links_;
  Signature signature_;
};

}  // namespace burnish::flows
