// The input's share of every step is one large product. Only the state's share has to wait for the step before.
#include "runtime/cpu/recurrence.h"

#include "base/interrupt.h"
#include "runtime/cpu/operands.h"
#include "runtime/cpu/routines.h"

namespace burnish::cpu {
namespace {

enum Input : uint8_t { kX, kW, kR, kBias, kLengths, kInitialState, kInitialCell };

constexpr int64_t kBlockRows = 96;
// A product of fewer multiply-adds is over before another thread could join in.
constexpr int64_t kLeastSharedWork = 1 << 16;

std::vector<Tensor> pack_directions(const ConstantPtr& weights, int64_t panel_width) {
  const Tensor all = weights->materialize();
  const Extents shape = {all.shape[1], all.shape[2]};
  std::vector<Tensor> packed;
  for (int64_t direction = 0; direction < all.shape[0]; ++direction) {
    const TensorView matrix{DType::kFloat32, shape, floats(all) + direction * shape.count()};
    packed.push_back(Constant::packed(Constant::of(Tensor::borrow(matrix)), panel_width)->materialize());
  }
  return packed;
}

class RecurrenceKernel : public Kernel {
 public:
  RecurrenceKernel(Isa isa, const Recurrence& settings)
      : routines_(routines_for(isa)),
        lstm_(settings.lstm),
        batch_first_(settings.batch_first),
        backwards_(settings.backwards),
        hidden_(settings.state_weights->shape()[2]),
        width_(settings.state_weights->shape()[1]),
        input_weights_(pack_directions(settings.input_weights, routines_.panel_width)),
        state_weights_(pack_directions(settings.state_weights, routines_.panel_width)) {}

  int64_t workspace_bytes(const KernelCall& call) const override {
    const int64_t batch = call.inputs[kX].shape[batch_first_ ? 0 : 1];
    return byte_size(DType::kFloat32, (row_count(call.inputs[kX]) + batch) * width_ + 2 * batch * hidden_);
  }

  void run(const KernelCall& call) const override {
    std::fill_n(floats(call.outputs[0]), call.outputs[0].count(), 0.0F);  // For the steps past a sequence's length.
    for (int64_t direction = 0; direction < std::ssize(input_weights_); ++direction) run(call, direction);
  }

 private:
  void run(const KernelCall& call, int64_t direction) const {
    const int64_t steps = call.inputs[kX].shape[batch_first_ ? 1 : 0];
    const int64_t batch = call.inputs[kX].shape[batch_first_ ? 0 : 1];
    const int64_t directions = std::ssize(input_weights_);
    auto* const from_inputs = reinterpret_cast<float*>(call.workspace);
    float* const from_states = from_inputs + steps * batch * width_;
    float* const states = from_states + batch * width_;
    float* const cells = states + batch * hidden_;
    const float* const bias = advanced(floats(call.inputs[kBias]), direction * 2 * width_);
    const auto length_of = [&](int64_t row) {
      const int64_t length = call.inputs[kLengths].present() ? call.inputs[kLengths].integer_at(row) : steps;
      if (length < 0 || length > steps) fail("the sequence length {} is out of range for {} steps", length, steps);
      return length;
    };
    const auto state_at = [&](int64_t row) {
      return batch_first_ ? row * directions + direction : direction * batch + row;
    };

    // An empty sequence ends with zeros, as in ONNX Runtime.
    std::fill_n(states, 2 * batch * hidden_, 0.0F);
    for (size_t input = kInitialState; input <= (lstm_ ? kInitialCell : kInitialState); ++input) {
      for (int64_t row = 0; row < batch && call.inputs[input].present(); ++row) {
        float* const target = (input == kInitialState ? states : cells) + row * hidden_;
        if (length_of(row) > 0) std::copy_n(floats(call.inputs[input]) + state_at(row) * hidden_, hidden_, target);
      }
    }
    multiply(call.pool, floats(call.inputs[kX]), steps * batch, input_weights_[direction], bias, from_inputs);
    for (int64_t turn = 0; turn < steps; ++turn) {
      check_interrupt();
      multiply(call.pool, states, batch, state_weights_[direction], advanced(bias, width_), from_states);
      for (int64_t row = 0; row < batch; ++row) {
        const int64_t length = length_of(row);
        if (turn >= length) continue;
        const int64_t step = backwards_ || direction == 1 ? length - 1 - turn : turn;
        float* const gates = from_inputs + (batch_first_ ? row * steps + step : step * batch + row) * width_;
        float* const state = states + row * hidden_;
        lstm_ ? finish_lstm(gates, from_states + row * width_, state, cells + row * hidden_)
              : finish_gru(gates, from_states + row * width_, state);
        const int64_t place =
            batch_first_ ? (row * steps + step) * directions + direction : step * directions * batch + state_at(row);
        std::copy_n(state, hidden_, floats(call.outputs[0]) + place * hidden_);
      }
    }
    for (size_t output = 1; output < call.outputs.size(); ++output) {
      for (int64_t row = 0; row < batch; ++row) {
        const float* const last = (output == 1 ? states : cells) + row * hidden_;
        std::copy_n(last, hidden_, floats(call.outputs[output]) + state_at(row) * hidden_);
      }
    }
  }

  void multiply(ThreadPool& pool, const float* input, int64_t rows, const Tensor& packed, const float* bias,
                float* output) const {
    const int64_t panels = packed.shape[0];
    const int64_t depth = packed.shape[1];
    const int64_t panel_width = packed.shape[2];
    const auto work = [&](int64_t task, int) {
      const int64_t row = task / panels * kBlockRows;
      const int64_t column = task % panels * panel_width;
      routines_.multiply_panel({.input = input + row * depth,
                                .input_stride = depth,
                                .rows = std::min(kBlockRows, rows - row),
                                .panel = floats(packed) + column * depth,
                                .depth = depth,
                                .output = output + row * width_ + column,
                                .output_stride = width_,
                                .columns = std::min(panel_width, width_ - column),
                                .bias = advanced(bias, column),
                                .upcoming = floats(packed) + (task + 1) % panels * panel_width * depth});
    };
    const int64_t tasks = ceil_div(rows, kBlockRows) * panels;
    if (rows * depth * width_ >= kLeastSharedWork) return pool.parallel_for(tasks, work);
    for (int64_t task = 0; task < tasks; ++task) work(task, 0);
  }

  // The gates are input, output, forget and candidate.
  void finish_lstm(float* gates, const float* from_state, float* state, float* cell) const {
    float* const candidate = gates + 3 * hidden_;
    routines_.add_scaled(from_state, 1, gates, width_);
    routines_.activate(Activation::kSigmoid, gates, gates, 3 * hidden_);
    routines_.activate(Activation::kTanh, candidate, candidate, hidden_);
    for (int64_t i = 0; i < hidden_; ++i) cell[i] = gates[2 * hidden_ + i] * cell[i] + gates[i] * candidate[i];
    routines_.activate(Activation::kTanh, cell, state, hidden_);
    for (int64_t i = 0; i < hidden_; ++i) state[i] *= gates[hidden_ + i];
  }

  // The gates are update, reset and candidate.
  void finish_gru(float* gates, const float* from_state, float* state) const {
    float* const candidate = gates + 2 * hidden_;
    routines_.add_scaled(from_state, 1, gates, 2 * hidden_);
    routines_.activate(Activation::kSigmoid, gates, gates, 2 * hidden_);
    for (int64_t i = 0; i < hidden_; ++i) candidate[i] += gates[hidden_ + i] * from_state[2 * hidden_ + i];
    routines_.activate(Activation::kTanh, candidate, candidate, hidden_);
    for (int64_t i = 0; i < hidden_; ++i) state[i] = (1 - gates[i]) * candidate[i] + gates[i] * state[i];
  }

  const Routines& routines_;
  bool lstm_;
  bool batch_first_;
  bool backwards_;
  int64_t hidden_;
  int64_t width_;  // Of all gates.
  std::vector<Tensor> input_weights_;
  std::vector<Tensor> state_weights_;
};

}  // namespace

std::unique_ptr<Kernel> make_recurrence(Isa isa, const Recurrence& settings) {
  return std::make_unique<RecurrenceKernel>(isa, settings);
}

}  // namespace burnish::cpu
