#include "flows/search/trial.h"

#include <algorithm>

#include "flows/evaluation/goals.h"
#include "flows/steps/kind.h"

namespace burnish::flows {
namespace {

// A checkpoint is measured as its plain ONNX file, which the first step has often made.
Stage baseline_of(const Workplace& place, const Trial& trial, const StepResult& first) {
  if (trial.input.format == Format::kOnnx) return trial.input;
  const bool converts = first.step.type == kConversion || first.step.type == "OptimumConversion";
  const StepResult plain = converts && !first.check.is_lossy
                               ? first
                               : perform(place, with_conversions({}, false).front(), trial.input, nullptr);
  if (!plain.stage) fail("{}", plain.check.reason);
  return *plain.stage;
}

void measure(const Workplace& place, const Trial& trial, TrialResult& result) {
  try {
    place.progress.set_topic("the input model");
    if (trial.evaluates_input) {
      result.baseline = evaluate(place, baseline_of(place, trial, result.steps.front()), trial.metrics, trial.data,
                                 trial.fresh_measurements);
    }
  } catch (const Error& error) {
    const std::string finding = text("the input model cannot be measured: {}", error.what());
    (needs_baseline(objectives_of(trial.metrics)) ? result.error : result.warnings.emplace_back()) = finding;
  }
  place.progress.set_topic("");
  try {
    if (result.error.empty())
      result.measured = evaluate(place, result.stage(), trial.metrics, trial.data, trial.fresh_measurements);
  } catch (const Error& error) {
    result.error = error.what();
  }
}

class LocalDispatcher : public Dispatcher {
 public:
  LocalDispatcher(Host& host, Cache& cache, const Accelerator& accelerator, const Limits& limits, Progress& progress)
      : venue_(host, accelerator, limits), place_{host, cache, venue_, progress} {}

  size_t capacity() const override { return 1; }
  std::string absence() const override { return venue_.absence(); }
  void start(size_t ticket, Trial trial) override { waiting_ = {ticket, std::move(trial)}; }
  std::pair<size_t, TrialResult> finish() override { return {waiting_.first, run_trial(place_, waiting_.second)}; }

 private:
  Venue venue_;
  Workplace place_;
  std::pair<size_t, Trial> waiting_;
};

}  // namespace

Status TrialResult::status() const {
  if (!error.empty())
    return !steps.empty() && steps.back().check.status == Status::kRejected ? Status::kRejected : Status::kFailed;
  return std::ranges::all_of(steps, [](const StepResult& each) { return each.check.status == Status::kOk; })
             ? Status::kOk
             : Status::kUnverified;
}

std::string TrialResult::reason() const {
  const auto doubted =
      std::ranges::find_if(steps, [](const StepResult& each) { return each.check.status != Status::kOk; });
  return !error.empty() || doubted == steps.end() ? error : doubted->check.reason;
}

TrialResult run_trial(const Workplace& place, const Trial& trial) {
  TrialResult result{.machine = machine_identity()};
  for (const Step& step : trial.steps) {
    const Stage input = result.steps.empty() ? trial.input : result.stage();
    const StepResult& done =
        result.steps.emplace_back(perform(place, step, input, step.data ? &trial.data[*step.data] : nullptr));
    if (done.stage) continue;
    result.error = text("{} ({}) {}: {}", step.name, step.spelled_type,
                        done.check.status == Status::kRejected ? "was rejected" : "failed", done.check.reason);
    return result;
  }
  if (!trial.metrics.empty()) measure(place, trial, result);
  return result;
}

std::unique_ptr<Dispatcher> local_dispatcher(Host& host, Cache& cache, const Accelerator& accelerator,
                                             const Limits& limits, Progress& progress) {
  return std::make_unique<LocalDispatcher>(host, cache, accelerator, limits, progress);
}

}  // namespace burnish::flows
