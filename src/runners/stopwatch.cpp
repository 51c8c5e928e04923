#include "runners/stopwatch.h"

#include <chrono>

#include "base/process.h"

namespace burnish {

std::vector<double> time_calls(const Runner& runner, std::span<const NamedTensor> inputs,
                               std::span<const std::string> outputs, int repeats) {
  std::vector<double> seconds;
  for (int call = 0; call < repeats; ++call) {
    const auto start = std::chrono::steady_clock::now();
    runner.run(inputs, outputs);
    seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  // ONNX Runtime's threads spin on for a while after a run, which would slow whatever is timed next.
  wait_until_idle();
  return seconds;
}

}  // namespace burnish
