#include "workflow/timing/operator_times.h"

#include <algorithm>

#include "base/error.h"
#include "base/interrupt.h"

namespace burnish {
namespace {

constexpr double kLongestCallMs = 3000;
constexpr double kEnoughMs = 200;
constexpr double kMostCalls = 20;
// ONNX Runtime loads the model again for each call that it profiles, so it makes one.
constexpr int64_t kMostBytesToReload = 1'000'000'000;

}  // namespace

std::vector<OperatorTime> time_operators(const Runner& runner, const Workload& workload,
                                         std::span<const std::string> outputs, int calls) {
  Profile totals;
  if (workload.steps.size() > 1) {
    calls = std::min(calls, static_cast<int>(workload.steps.size()) - 1);
    const std::unique_ptr<State> state = runner.new_state({.profile = &totals});
    state->advance(workload.steps.front());
    totals = {};
    for (int call = 1; call <= calls; ++call) state->advance(workload.steps[call]);
  } else {
    for (int call = 0; call < calls; ++call) runner.run(workload.inputs, outputs, {.profile = &totals});
  }
  double seconds = 0;
  for (const auto& [name, total] : totals.operators) seconds += total.seconds;
  std::vector<OperatorTime> times;
  times.reserve(totals.operators.size());
  for (const auto& [name, total] : totals.operators) {
    times.push_back(
        {name, 1.0 * total.calls / calls, total.seconds * 1e3 / calls, seconds > 0 ? total.seconds / seconds : 0});
  }
  std::ranges::stable_sort(times, std::greater(), &OperatorTime::ms);
  return times;
}

void profile_candidate(Candidate& candidate, const Runner& runner, const Workload& workload, Report& report) {
  if (!candidate.latency_ms || !report.workload) return;
  const bool reloads = candidate.runtime == "onnxruntime";
  try {
    if (candidate.latency_ms > kLongestCallMs || (reloads && candidate.size_bytes > kMostBytesToReload))
      fail("it would take long, and `bench --profile` gives it");
    const std::vector<std::string>& outputs = report.workload->outputs;
    if (!reloads) runner.run(workload.inputs, outputs);  // Others have had the caches since.
    const int calls = reloads ? 1 : static_cast<int>(std::clamp(kEnoughMs / *candidate.latency_ms, 1.0, kMostCalls));
    candidate.profile = time_operators(runner, workload, outputs, calls);
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception& error) {
    report.notes.push_back(text("The time by operator of {} was not measured: {}.", candidate.name, error.what()));
  }
}

}  // namespace burnish
