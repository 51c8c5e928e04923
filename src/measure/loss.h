#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/tensor.h"

namespace burnish {

/// Decides how an output's loss is measured.
enum class OutputKind : uint8_t {
  kLogits,    ///< KL divergence over the last axis.
  kScores,    ///< Squared error over the variance of the scores.
  kIntegers,  ///< The share that differ.
  kTensor,    ///< Half the squared relative error.
};

std::string to_string(OutputKind kind);
double default_budget(OutputKind kind);

/// One output's loss against the baseline, gathered a batch at a time. A sample is a row of the first axis.
class LossMeter {
 public:
  explicit LossMeter(OutputKind kind) : kind_(kind) {}

  /// With a `mask`, the second axis runs over tokens, and padded ones do not count.
  void add(const TensorView& expected, const TensorView& actual, const TensorView* mask = nullptr);
  /// A sample whose loss was measured elsewhere.
  void add(double loss) { losses_.push_back(loss); }

  double mean() const;
  /// Whether the mean is inside the budget and, integers aside, 99% of the samples are within ten times it.
  bool fits(double budget) const;

 private:
  void add_sample(const std::vector<double>& expected, const std::vector<double>& actual, int64_t classes,
                  double least_square);
  double divisor() const;

  OutputKind kind_;
  std::vector<double> losses_;
  std::vector<double> scores_;
};

}  // namespace burnish
