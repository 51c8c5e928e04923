#include "workflow/devices/device_runner.h"

#include "workflow/devices/hung_device.h"

namespace burnish {

DeviceRunner::DeviceRunner(Starter start, std::string absence)
    : start_(std::move(start)), absence_(std::move(absence)) {
  on_device([&] { worker(); });
  signature_ = worker().signature();
}

const Worker& DeviceRunner::worker() const {
  if (!worker_) worker_ = start_(!absence_.empty());
  return *worker_;
}

bool DeviceRunner::on_device(FunctionRef<void()> work) const {
  if (!absence_.empty()) return false;
  try {
    work();
    return true;
  } catch (const Error& failure) {
    std::optional<std::string> explanation = explain_hang(failure);
    if (!explanation) throw;
    absence_ = std::move(*explanation);
    worker_.reset();
    return false;
  }
}

std::vector<double> DeviceRunner::time(std::span<const NamedTensor> inputs, std::span<const std::string> outputs,
                                       int repeats) const {
  std::vector<double> seconds;
  if (!on_device([&] { seconds = worker().time(inputs, outputs, repeats); })) fail("{}", absence_);
  return seconds;
}

std::vector<StreamTime> DeviceRunner::time_stream(const Steps& steps, int repeats) const {
  std::vector<StreamTime> times;
  if (!on_device([&] { times = worker().time_stream(steps, repeats); })) fail("{}", absence_);
  return times;
}

std::vector<Tensor> DeviceRunner::compute(std::span<const NamedTensor> inputs, std::span<const size_t> outputs,
                                          const RunOptions& options) const {
  std::vector<std::string> names;
  names.reserve(outputs.size());
  for (const size_t position : outputs) names.push_back(signature_.outputs[position].name);
  std::vector<Tensor> results;
  const auto call = [&] { results = worker().run(inputs, names, options); };
  if (!on_device(call)) call();
  return results;
}

}  // namespace burnish
