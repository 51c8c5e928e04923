#include "workflow/reports/probe_limits.h"

#include <algorithm>
#include <cmath>

#include "measure/noise_floor.h"

namespace burnish {
namespace {

// The emulator rounds each operator's result once, and a device may also round the partial sums inside it.
constexpr double kMarginOfDevice = 10;
// For a file that `optimize` could not run: a `tensor` loss of 100 default budgets, past which a model is broken.
constexpr double kErrorOfBrokenModel = 0.45;

}  // namespace

double allowed_probe_error(const Candidate& candidate, const std::string& output, bool first_on_device) {
  const auto recorded = candidate.probe_errors.find(output);
  if (recorded == candidate.probe_errors.end()) return kErrorOfBrokenModel;
  const double anywhere = std::max(kMarginOfAnotherCpu * recorded->second, kLosslessTolerance);
  if (!first_on_device) return anywhere;
  return std::max(anywhere, std::min(kMarginOfDevice * recorded->second, kErrorOfBrokenModel));
}

double allowed_picture_loss(std::optional<double> recorded) {
  // A loss is a square, so this is twice the error.
  constexpr double kMargin = 4;
  const double budget = default_budget(OutputKind::kTensor);
  return recorded && std::isfinite(*recorded) ? std::max(budget, kMargin * *recorded) : budget;
}

}  // namespace burnish
