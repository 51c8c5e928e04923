#pragma once

#include "runtime/gpu/context.h"
#include "runtime/gpu/kernel.h"

namespace burnish::gpu {

/// One pass over a plan's steps, which launches the device's and does the host's. A value moves between the two only
/// when a step needs it on the other side.
class Context::Walk {
 public:
  Walk(Context& context, const Plan& plan, Profile* profile, size_t first_left);

  /// Its work is on the stream, and may not be done yet.
  Recording run(std::span<const Tensor> inputs);

 private:
  struct Value {
    /// Its elements are on the host where it has `data`.
    Tensor tensor;
    Buffer buffer = nullptr;
    /// Of a buffer that may outlive the call.
    Memory memory;
    ConstantPtr weight;
    /// The input whose elements these are.
    std::optional<size_t> input;
    /// The host knows it from shapes and weights alone.
    bool is_settled = false;
  };

  Value& value_of(Plan::Slot slot);
  const Tensor& on_host(Value& value);
  Buffer on_device(Value& value);

  void do_step(const Plan::Step& step);
  std::vector<TensorView> shapes_of(const Plan::Step& step, FunctionRef<bool(size_t input)> is_setting);
  void make_view(const Plan::Step& step);
  void launch(const Plan::Step& step, const DeviceKernel& kernel);
  void compute(const Plan::Step& step);
  std::vector<Tensor> run_block(const Plan::Subplan& block, std::span<const Tensor> arguments);
  void place(const Plan::Place& place, Value& value);
  void time_commands(const Plan::Step& step, size_t first);
  Result result_of(size_t output);

  Context& context_;
  Queue& queue_;
  const Plan& plan_;
  Profile* profile_;
  size_t first_left_;
  std::vector<Value> slots_;
  std::vector<Value> constants_;
  std::vector<Buffer> uploaded_inputs_;
  Recording recording_;
};

}  // namespace burnish::gpu
