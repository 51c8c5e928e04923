#pragma once

#include <functional>
#include <memory>
#include <string>

#include "runners/worker.h"

namespace burnish {

/// A file on a device, or on the emulator where that device is absent, and from the moment that it hangs. So a check
/// goes on to its end either way. It serves one call at a time.
class DeviceRunner : public Worker {
 public:
  using Starter = std::function<std::unique_ptr<Worker>(bool emulate)>;

  /// An empty `absence` tries the device.
  DeviceRunner(Starter start, std::string absence);

  /// Why the answers are the emulator's; else empty.
  const std::string& absence() const { return absence_; }

  std::string runtime() const override { return worker().runtime(); }
  std::string device() const override { return worker().device(); }
  const Signature& signature() const override { return signature_; }
  std::vector<Placement> placement() const override { return worker().placement(); }
  /// Fails off the device, as the emulator's time means nothing.
  std::vector<double> time(std::span<const NamedTensor> inputs, std::span<const std::string> outputs,
                           int repeats) const override;
  std::vector<StreamTime> time_stream(const Steps& steps, int repeats) const override;

 private:
  std::vector<Tensor> compute(std::span<const NamedTensor> inputs, std::span<const size_t> outputs,
                              const RunOptions& options) const override;
  const Worker& worker() const;
  /// False where the device is absent, or hangs at this `work`.
  bool on_device(FunctionRef<void()> work) const;

  Starter start_;
  mutable std::string absence_;
  mutable std::unique_ptr<Worker> worker_;
  Signature signature_;
};

}  // namespace burnish
