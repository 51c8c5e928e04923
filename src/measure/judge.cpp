#include "measure/judge.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "passes/nudge.h"
#include "runners/reference_runner.h"

namespace burnish {
namespace {

constexpr double kNoiseMargin = 4;

}  // namespace

void Judge::turn_to(std::span<const NamedTensor> inputs, std::vector<Tensor> outputs) {
  inputs_ = inputs;
  expected_ = std::move(outputs);
  noise_floors_.clear();
  reference_.clear();
  baseline_fault_.clear();
  if (std::ranges::any_of(expected_, [](const Tensor& output) { return find_non_finite(output).has_value(); })) {
    consult_reference();
  }
}

void Judge::change_baseline(Opener open_like_baseline) {
  open_ = std::move(open_like_baseline);
  nudged_ = {};
}

Judge::Verdict Judge::assess(size_t position, const TensorView& actual) {
  Difference difference = compare(expected_[position], actual);
  if (tolerates(position, difference.error)) return {true, difference};
  consult_reference();
  difference = compare(reference_[position], actual);
  return {tolerates(position, difference.error), difference};
}

bool Judge::tolerates(size_t position, double error) {
  if (error <= kLosslessTolerance) return true;
  if (!std::isfinite(error)) return false;
  if (noise_floors_.empty()) measure_noise_floors();
  return error <= noise_floors_[position];
}

void Judge::measure_noise_floors() {
  noise_floors_.assign(expected_.size(), 0);
  std::array<std::vector<Tensor>, 2> moved;
  try {
    for (size_t way = 0; way < moved.size(); ++way) {
      if (!nudged_[way]) nudged_[way] = open_(nudge_first_activations(graph_, way == 1));
      moved[way] = nudged_[way]->run(inputs_);
    }
  } catch (const Error&) {
    return;  // The stricter bound then holds.
  }
  for (size_t position = 0; position < expected_.size(); ++position) {
    // Where the two copies agree with each other and not with the baseline, that is a fault and no noise.
    const double change = std::min(compare(expected_[position], moved[0][position]).error,
                                   compare(moved[1][position], moved[0][position]).error);
    if (std::isfinite(change)) noise_floors_[position] = kNoiseMargin * change;
  }
  history_.noise_floor = std::max(history_.noise_floor, std::ranges::max(noise_floors_));
}

void Judge::consult_reference() {
  if (!reference_.empty()) return;
  reference_ = open_reference(graph_)->run(inputs_);
  ++history_.disagreements;
  for (size_t position = 0; position < reference_.size(); ++position) {
    if (const auto found = find_non_finite(reference_[position])) {
      fail("the model itself is broken: the baseline's output '{}' is not finite: it holds {}",
           graph_.output_names[position], *found);
    }
  }
  for (size_t position = 0; position < reference_.size() && baseline_fault_.empty(); ++position) {
    const auto [error, description] = compare(reference_[position], expected_[position]);
    if (!tolerates(position, error)) baseline_fault_ = text("'{}' {}", graph_.output_names[position], description);
  }
  if (baseline_fault_.empty()) return;
  expected_ = reference_;
  // A wrong baseline's noise says nothing about the model's.
  noise_floors_.assign(expected_.size(), 0);
}

}  // namespace burnish
