#include "runners/stopwatch.h"

#include <chrono>

#include "base/process.h"
#include "runners/provider_runner.h"

namespace burnish {
namespace {

double seconds_of(FunctionRef<void()> work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

std::vector<double> time_calls(const Runner& runner, std::span<const NamedTensor> inputs,
                               std::span<const std::string> outputs, int repeats) {
  const auto* on_provider = dynamic_cast<const ProviderRunner*>(&runner);
  std::function<void()> run = on_provider == nullptr ? nullptr : on_provider->bind(inputs, outputs);
  if (!run) run = [&] { runner.run(inputs, outputs); };
  std::vector<double> seconds(repeats);
  for (double& call : seconds) call = seconds_of(run);
  // ONNX Runtime's threads spin on for a while after a run, which would slow whatever is timed next.
  wait_until_idle();
  return seconds;
}

std::vector<StreamTime> time_stream(const Runner& runner, const Steps& steps, int repeats) {
  const std::unique_ptr<State> state = runner.new_state({.capacity = steps[0][0].tensor.shape[1] + std::ssize(steps)});
  std::vector<StreamTime> times(repeats);
  for (StreamTime& time : times) {
    state->rewind(0);
    time.prompt = seconds_of([&] { state->advance(steps[0]); });
    time.decoding = seconds_of([&] {
      for (size_t step = 1; step < steps.size(); ++step) state->advance(steps[step]);
    });
  }
  wait_until_idle();
  return times;
}

}  // namespace burnish
