#pragma once

#include "base/error.h"
#include "runtime/gpu/queue.h"
#include "runtime/kernel.h"

namespace burnish::gpu {

/// A tensor on the device. Only an operand that is a setting has its elements on the host.
struct Operand : TensorView {
  Buffer buffer = nullptr;
};

/// One step's operands, in the order of its operator. None has 2^31 elements.
struct Call {
  std::span<const Operand> inputs;
  std::span<const Operand> outputs;
  Queue& queue;

  /// For the helpers of shape rules, which read only shapes and settings.
  std::vector<TensorView> input_views() const { return {inputs.begin(), inputs.end()}; }
};

/// The code of a step that runs on a device. It stands in a plan beside the CPU's kernels, which do shape arithmetic.
class DeviceKernel : public Kernel {
 public:
  /// Only when some output has elements. What it adds may depend on shapes and settings, and on nothing else.
  virtual void enqueue(const Call& call) const = 0;

  /// Whether the host reads that input, as it does a Slice's starts.
  virtual bool is_setting(size_t /*input*/) const { return false; }

  /// All that it may launch without tuning, and the variants that are `wanted` by name.
  virtual std::vector<Source> sources(FunctionRef<bool(const std::string&)> wanted) const = 0;

 private:
  void run(const KernelCall& /*call*/) const final { fail("a kernel for a GPU cannot run on the CPU"); }
};

/// A kernel with no variants to tune. Its inputs from `first_setting` on are settings.
class SimpleKernel : public DeviceKernel {
 public:
  using Work = std::function<void(const Call&, std::span<const Source> sources)>;

  SimpleKernel(std::vector<Source> sources, Work work, size_t first_setting = SIZE_MAX)
      : sources_(std::move(sources)), work_(std::move(work)), first_setting_(first_setting) {}

  void enqueue(const Call& call) const override { work_(call, sources_); }
  bool is_setting(size_t input) const override { return input >= first_setting_; }
  std::vector<Source> sources(FunctionRef<bool(const std::string&)> /*wanted*/) const override { return sources_; }

 private:
  std::vector<Source> sources_;
  Work work_;
  size_t first_setting_;
};

inline std::unique_ptr<Kernel> simple_kernel(std::vector<Source> sources, SimpleKernel::Work work,
                                             size_t first_setting = SIZE_MAX) {
  return std::make_unique<SimpleKernel>(std::move(sources), std::move(work), first_setting);
}

}  // namespace burnish::gpu
