#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/runner.h"
#include "workflow/lossy/explain.h"

namespace burnish {

/// A model's loss on some samples.
struct Grade {
  /// Of the counted output that is worst for its budget. Infinite where an answer is not finite.
  double loss = 0;
  double budget = 0;
  /// More than 1% of the samples are past ten times some output's budget.
  bool has_outliers = false;
  /// An output misses a budget that the user set.
  bool breaks_limit = false;
  /// How it misses the budget. Empty when it does not.
  std::string shortfall;

  /// The loss in budgets.
  double share() const { return loss == 0 ? 0 : loss / budget; }
  bool fits() const { return shortfall.empty(); }
};

/// Samples with the baseline's answers.
class Exam {
 public:
  /// `subject` and `samples` must outlive this. Samples that the baseline cannot answer, or gives NaN for, are left
  /// out.
  Exam(const Subject& subject, const Samples& samples, std::span<const int64_t> indices, const Runner& baseline);

  int64_t size() const { return size_; }
  /// Why it is too short to tell whether a model is inside the budget, if it is.
  std::optional<std::string> doubt() const;

  std::vector<Answers> answers_of(const Runner& runner) const;
  /// With a `margin` under 1, only that share of each budget is allowed.
  Grade grade(std::span<const Answers> answers, double margin = 1) const;
  LossMeaning explain(std::span<const Answers> answers) const;

 private:
  std::vector<Tensor> run(const Runner& runner, const Batch& inputs) const;

  const Subject& subject_;
  const Samples& samples_;
  std::vector<Answers> right_;
  /// Of a language model, whose first output is in no Answers.
  std::unique_ptr<StoredLogits> logits_;
  int64_t size_ = 0;
};

}  // namespace burnish
