#include "flows/evaluation/scores.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "base/error.h"
#include "measure/comparison.h"

namespace burnish::flows {
namespace {

constexpr int64_t kIgnored = -100;
// Past this many, the chances of all predictions would not fit in memory, and nobody asks for their curve.
constexpr int64_t kMostRankedClasses = 2048;

double log_of_sum(const std::vector<double>& logits) {
  const double top = std::ranges::max(logits);
  return top + std::log(std::accumulate(logits.begin(), logits.end(), 0.0,
                                        [&](double sum, double each) { return sum + std::exp(each - top); }));
}

// Logits may well lie between 0 and 1, but hardly add up to it.
void make_chances(std::vector<double>& scores) {
  constexpr double kRoundingOfHalves = 1e-3;
  const double sum = std::accumulate(scores.begin(), scores.end(), 0.0);
  if (std::ranges::min(scores) >= 0 && std::abs(sum - 1) <= kRoundingOfHalves) return;
  const double total = log_of_sum(scores);
  for (double& each : scores) each = std::exp(each - total);
}

double ratio(double part, double whole) { return whole == 0 ? 0 : part / whole; }

}  // namespace

void Tally::take_scores_for_logits() {
  if (std::exchange(threshold_, 0) == 0) return;
  std::ranges::transform(chances_, predicted_.begin(), [](const std::vector<double>& row) { return row[1] > 0; });
}

void Tally::add(const TensorView& predictions, const TensorView& labels) {
  const int64_t width = labels.count() == 0 ? 1 : predictions.count() / labels.count();
  if (width * labels.count() != predictions.count() || (width > 1 && predictions.shape.back() != width)) {
    fail("predictions of shape {} do not go with labels of shape {}", predictions.shape, labels.shape);
  }
  const bool are_scores = is_floating(predictions.dtype);
  for (int64_t index = 0; index < labels.count(); ++index) {
    if (labels.integer_at(index) == kIgnored) continue;
    if (labels.real_at(index) != static_cast<double>(labels.integer_at(index)))
      fail("the label {} is not a class", labels.real_at(index));
    std::vector<double> row;
    append_elements(predictions, index * width, width, row);
    if (width > 1) {
      make_chances(row);
      predicted_.push_back(std::ranges::max_element(row) - row.begin());
    } else {
      if (are_scores && (row[0] < 0 || row[0] > 1)) take_scores_for_logits();
      predicted_.push_back(are_scores ? static_cast<int64_t>(row[0] > threshold_) : predictions.integer_at(index));
      row = {-row[0], row[0]};
    }
    right_.push_back(labels.integer_at(index));
    classes_ = std::max({classes_, width, predicted_.back() + 1, right_.back() + 1});
    if (width <= kMostRankedClasses) chances_.push_back(std::move(row));
  }
}

void Tally::add_next_tokens(const TensorView& logits, const TensorView& labels) {
  if (logits.shape.rank() != 3 || labels.shape != Extents{logits.shape[0], logits.shape[1]}) {
    fail("perplexity needs logits for each token, and got {} for labels of shape {}", logits.shape, labels.shape);
  }
  std::vector<double> row;
  for (int64_t index = 0; index + 1 < labels.count(); ++index) {
    const int64_t next = labels.integer_at(index + 1);
    if ((index + 1) % labels.shape[1] == 0 || next == kIgnored || labels.integer_at(index) == kIgnored) continue;
    if (next < 0 || next >= logits.shape[2])
      fail("the label {} is outside the vocabulary of {}", next, logits.shape[2]);
    row.clear();
    append_elements(logits, index * logits.shape[2], logits.shape[2], row);
    surprise_ += log_of_sum(row) - row[next];
    ++tokens_;
  }
}

double Tally::accuracy() const {
  if (right_.empty()) fail("no sample has a label");
  return std::inner_product(predicted_.begin(), predicted_.end(), right_.begin(), 0.0, std::plus(), std::equal_to()) /
         static_cast<double>(right_.size());
}

double Tally::score(std::string_view name, Average average) const {
  if (average == Average::kMicro) return accuracy();
  struct Counts {
    double hits = 0, predicted = 0, right = 0;
  };
  std::map<int64_t, Counts> counts;
  for (size_t index = 0; index < right_.size(); ++index) {
    ++counts[predicted_[index]].predicted;
    ++counts[right_[index]].right;
    if (predicted_[index] == right_[index]) ++counts[right_[index]].hits;
  }
  const auto of = [&](const Counts& own) {
    return name == "precision" ? ratio(own.hits, own.predicted)
           : name == "recall"  ? ratio(own.hits, own.right)
                               : ratio(2 * own.hits, own.predicted + own.right);
  };
  if (average == Average::kBinary) return of(counts[1]);
  double sum = 0;
  for (const auto& [label, own] : counts) sum += of(own) * (average == Average::kWeighted ? own.right : 1);
  return ratio(sum, static_cast<double>(average == Average::kWeighted ? right_.size() : counts.size()));
}

// The chance that a positive sample scores above a negative one, with ties as halves.
double Tally::area_for(int64_t positive) const {
  std::map<double, std::pair<double, double>> by_chance;
  for (size_t index = 0; index < right_.size(); ++index) {
    auto& [positives, negatives] = by_chance[chances_[index][positive]];
    ++(right_[index] == positive ? positives : negatives);
  }
  double wins = 0;
  double all_positives = 0;
  double negatives_below = 0;
  for (const auto& [chance, counts] : by_chance) {
    wins += counts.first * (negatives_below + counts.second / 2);
    all_positives += counts.first;
    negatives_below += counts.second;
  }
  return ratio(wins, all_positives * negatives_below);
}

double Tally::area_under_roc() const {
  if (chances_.empty() || std::ssize(chances_.front()) < classes_ || std::ranges::min(right_) < 0)
    fail("auroc needs a score for each class");
  if (is_binary()) return area_for(1);
  const std::set<int64_t> present(right_.begin(), right_.end());
  return std::accumulate(present.begin(), present.end(), 0.0,
                         [&](double sum, int64_t label) { return sum + area_for(label); }) /
         static_cast<double>(present.size());
}

double Tally::perplexity() const {
  if (tokens_ == 0) fail("no text has two tokens");
  return std::exp(surprise_ / static_cast<double>(tokens_));
}

double percentile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  const double place = share * static_cast<double>(values.size() - 1);
  const auto below = static_cast<size_t>(place);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)], place - static_cast<double>(below));
}

}  // namespace burnish::flows
