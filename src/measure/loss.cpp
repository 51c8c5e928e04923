#include "measure/loss.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>

#include "measure/comparison.h"
#include "runtime/cpu/divergence.h"

namespace burnish {
namespace {

using Numbers = std::span<const double>;

struct KindFacts {
  const char* name;
  double budget;
};
constexpr std::array<KindFacts, 4> kKinds = {
    {{"logits", 0.01}, {"scores", 0.002}, {"integers", 0.01}, {"tensor", 0.001}}};

double mean_of(Numbers values) {
  return values.empty() ? 0 : std::accumulate(values.begin(), values.end(), 0.0) / std::ssize(values);
}

template <class Term>
double mean_of(Numbers a, Numbers b, Term term) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0, std::plus(), term) / std::ssize(a);
}

double mean_square(Numbers values) { return mean_of(values, values, std::multiplies()); }

double mean_squared_error(Numbers expected, Numbers actual) {
  return mean_of(expected, actual, [](double a, double b) { return (a - b) * (a - b); });
}

double kl_divergence(Numbers expected, Numbers actual) {
  const double expected_top = std::ranges::max(expected);
  const double actual_top = std::ranges::max(actual);
  double expected_total = 0;
  double actual_total = 0;
  double weighted_gap = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    const double weight = std::exp(expected[i] - expected_top);
    expected_total += weight;
    actual_total += std::exp(actual[i] - actual_top);
    weighted_gap += weight * ((expected[i] - expected_top) - (actual[i] - actual_top));
  }
  // Rounding can take it just below zero.
  return std::max(weighted_gap / expected_total + std::log(actual_total / expected_total), 0.0);
}

double mean_kl_divergence(Numbers expected, Numbers actual, size_t classes) {
  std::vector<double> divergences;
  for (size_t first = 0; first < expected.size(); first += classes) {
    divergences.push_back(kl_divergence(expected.subspan(first, classes), actual.subspan(first, classes)));
  }
  return mean_of(divergences);
}

// Over so many classes, copies in double precision would take more time and memory than the model.
bool is_over_vocabulary(const TensorView& logits) {
  constexpr int64_t kLeastVocabulary = 1024;
  return logits.dtype == DType::kFloat32 && logits.shape.rank() == 3 && logits.shape[2] >= kLeastVocabulary;
}

std::vector<double> token_divergences(const TensorView& expected, const TensorView& actual, int64_t sample,
                                      const TensorView* mask) {
  const auto compare = cpu::divergence_routines_for(best_isa()).compare;
  const int64_t tokens = expected.shape[1];
  const int64_t width = expected.shape[2];
  std::vector<double> divergences;
  for (int64_t token = sample * tokens; token < (sample + 1) * tokens; ++token) {
    if (mask != nullptr && mask->real_at(token) == 0) continue;
    const auto row = [&](const TensorView& logits) { return &logits.elements<const float>()[token * width]; };
    divergences.push_back(compare(row(expected), row(actual), width).nats);
  }
  return divergences;
}

std::vector<double> counted_elements(const TensorView& tensor, int64_t sample, int64_t samples,
                                     const TensorView* mask) {
  const int64_t tokens = mask != nullptr ? tensor.shape[1] : 1;
  const int64_t width = tensor.count() / (samples * tokens);
  std::vector<double> values;
  for (int64_t token = sample * tokens; token < (sample + 1) * tokens; ++token) {
    if (mask == nullptr || mask->real_at(token) != 0) append_elements(tensor, token * width, width, values);
  }
  return values;
}

// Where both hold the same infinity, as masked logits do, nothing is lost.
void tame_infinities(std::vector<double>& expected, std::vector<double>& actual, OutputKind kind) {
  constexpr double kLargeLogit = 1e30;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (!std::isinf(expected[i]) || expected[i] != actual[i]) continue;
    expected[i] = actual[i] = kind == OutputKind::kLogits ? std::copysign(kLargeLogit, expected[i]) : 0;
  }
}

// A sample may be zero, as after a Relu, and then has no relative error. So it counts as at least this large.
double vanishing_square(const TensorView& batch) {
  constexpr double kShareOfBatch = 1e-6;
  std::vector<double> values;
  append_elements(batch, 0, batch.count(), values);
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  return values.empty() ? 0 : kShareOfBatch * mean_square(values);
}

}  // namespace

std::string to_string(OutputKind kind) { return kKinds[static_cast<size_t>(kind)].name; }

double default_budget(OutputKind kind) { return kKinds[static_cast<size_t>(kind)].budget; }

void LossMeter::add(const TensorView& expected, const TensorView& actual, const TensorView* mask) {
  if (expected.count() == 0) return;
  const int rank = expected.shape.rank();
  const int64_t samples = rank > 0 ? expected.shape[0] : 1;
  if (mask != nullptr && (rank < 2 || mask->shape != Extents{samples, expected.shape[1]})) mask = nullptr;
  // A softmax over one class is always one, which a graph whose width is a name does not show.
  if (kind_ == OutputKind::kLogits && mask == nullptr && expected.count() == samples) kind_ = OutputKind::kScores;
  // Logits over the tokens themselves, as in question answering, are one distribution for each sample.
  const bool one_distribution = rank <= (mask != nullptr ? 2 : 1);
  const double least_square = kind_ == OutputKind::kTensor ? vanishing_square(expected) : 0;
  for (int64_t sample = 0; sample < samples; ++sample) {
    if (kind_ == OutputKind::kLogits && is_over_vocabulary(expected) && is_over_vocabulary(actual)) {
      const std::vector<double> divergences = token_divergences(expected, actual, sample, mask);
      if (!divergences.empty()) add(mean_of(divergences));
      continue;
    }
    std::vector<double> wanted = counted_elements(expected, sample, samples, mask);
    if (wanted.empty()) continue;
    std::vector<double> found = counted_elements(actual, sample, samples, mask);
    tame_infinities(wanted, found, kind_);
    add_sample(wanted, found, one_distribution ? std::ssize(wanted) : expected.shape.back(), least_square);
  }
}

void LossMeter::add_sample(const std::vector<double>& expected, const std::vector<double>& actual, int64_t classes,
                           double least_square) {
  switch (kind_) {
    case OutputKind::kLogits: losses_.push_back(mean_kl_divergence(expected, actual, classes)); break;
    case OutputKind::kIntegers: losses_.push_back(mean_of(expected, actual, std::not_equal_to())); break;
    case OutputKind::kScores:
      losses_.push_back(mean_squared_error(expected, actual));
      scores_.insert(scores_.end(), expected.begin(), expected.end());
      break;
    case OutputKind::kTensor:
      const double error = mean_squared_error(expected, actual);
      losses_.push_back(error == 0 ? 0 : error / std::max(mean_square(expected), least_square) / 2);
      break;
  }
}

double LossMeter::divisor() const {
  if (scores_.empty()) return 1;
  if (std::ranges::min(scores_) != std::ranges::max(scores_)) {
    return mean_squared_error(scores_, std::vector(scores_.size(), mean_of(scores_)));
  }
  // A lone score has no variance, so its size stands in.
  return scores_[0] != 0 ? mean_square(scores_) : 1;
}

double LossMeter::mean() const { return mean_of(losses_) / divisor(); }

bool LossMeter::fits(double budget) const {
  const double limit = 10 * budget * divisor();
  const int64_t outliers = std::ranges::count_if(losses_, [&](double loss) { return loss > limit; });
  return mean() <= budget && (kind_ == OutputKind::kIntegers || 100 * outliers <= std::ssize(losses_));
}

}  // namespace burnish
