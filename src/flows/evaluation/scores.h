#pragma once

// Accuracy and its kin, as torchmetrics and scikit-learn define them.

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/tensor.h"

namespace burnish::flows {

enum class Average : uint8_t { kBinary, kMicro, kMacro, kWeighted };

/// Predictions and their labels, gathered a batch at a time. A label of -100 does not count.
class Tally {
 public:
  /// `predictions` are classes, or scores: one for each class along the last axis, or one for the positive class.
  void add(const TensorView& predictions, const TensorView& labels);
  /// Each position's logits are for the label after its own.
  void add_next_tokens(const TensorView& logits, const TensorView& labels);

  /// Whether no class above 1 was predicted, right or possible.
  bool is_binary() const { return classes_ <= 2; }

  double accuracy() const;
  /// "precision", "recall" or "f1".
  double score(std::string_view name, Average average) const;
  /// For more than two classes, the mean of each against the rest.
  double area_under_roc() const;
  double perplexity() const;

 private:
  void take_scores_for_logits();
  double area_for(int64_t positive) const;

  std::vector<int64_t> predicted_;
  std::vector<int64_t> right_;
  /// For each prediction, the probability of each class, or what rises with it.
  std::vector<std::vector<double>> chances_;
  /// Of lone scores. They are probabilities until one, in any batch, shows that all are logits.
  double threshold_ = 0.5;
  int64_t classes_ = 0;
  double surprise_ = 0;
  int64_t tokens_ = 0;
};

/// By linear interpolation, as NumPy does it. `share` is from 0 to 1.
double percentile(std::vector<double> values, double share);

}  // namespace burnish::flows
