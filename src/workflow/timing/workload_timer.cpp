#include "workflow/timing/workload_timer.h"

#include "runners/worker.h"

namespace burnish {

WorkloadTimer::WorkloadTimer(const Runner& runner, Workload workload, std::vector<std::string> outputs)
    : runner_(runner), workload_(in_types_of(runner, std::move(workload))), outputs_(std::move(outputs)) {}

std::vector<double> WorkloadTimer::operator()(int repeats) {
  const auto* worker = dynamic_cast<const Worker*>(&runner_);
  const auto& [inputs, sizes, steps] = workload_;
  if (steps.empty()) {
    return worker != nullptr ? worker->time(inputs, outputs_, repeats) : time_calls(runner_, inputs, outputs_, repeats);
  }
  std::vector<double> seconds;
  for (const auto [prompt, decoding] :
       worker != nullptr ? worker->time_stream(steps, repeats) : time_stream(runner_, steps, repeats)) {
    prompts_.rounds.push_back(prompt);
    decoding_.rounds.push_back(decoding);
    seconds.push_back(prompt + decoding);
  }
  return seconds;
}

std::optional<GenerationSpeed> WorkloadTimer::speed() const {
  if (prompts_.rounds.empty()) return std::nullopt;
  const Tensor& prompt = workload_.steps.front().front().tensor;
  GenerationSpeed speed{.prompt = static_cast<double>(prompt.count()) / prompts_.seconds()};
  if (const int64_t decoded = prompt.shape[0] * (std::ssize(workload_.steps) - 1); decoded > 0) {
    speed.decoding = static_cast<double>(decoded) / decoding_.seconds();
  }
  return speed;
}

}  // namespace burnish
