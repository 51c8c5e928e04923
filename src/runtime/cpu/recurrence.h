#pragma once

#include <memory>

#include "base/cpu.h"
#include "ir/constant.h"
#include "runtime/kernel.h"

namespace burnish::cpu {

/// ONNX's LSTM with its usual activations, or its GRU with those and `linear_before_reset`, as PyTorch has them.
struct Recurrence {
  bool lstm;
  bool batch_first;
  /// Of the only direction. Of two, the second always runs backwards.
  bool backwards;
  /// [directions, gates * hidden, input] and [directions, gates * hidden, hidden]
  ConstantPtr input_weights;
  ConstantPtr state_weights;
};

std::unique_ptr<Kernel> make_recurrence(Isa isa, const Recurrence& settings);

}  // namespace burnish::cpu
