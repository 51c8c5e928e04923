#pragma once

// Comparing two softmaxes over a vocabulary, where a scalar exponential would take longer than the model does.
#include <cstdint>

#include "base/cpu.h"

namespace burnish::cpu {

struct Divergence {
  /// KL, of the actual distribution from the expected one. NaN where a logit is NaN or plus infinity.
  double nats;
  /// The logarithms of the sums of their exponentials.
  double expected_log_total;
  double actual_log_total;
  /// The first of the largest logits of each.
  int64_t expected_best;
  int64_t actual_best;
};

struct DivergenceRoutines {
  /// `count` is positive.
  Divergence (*compare)(const float* expected, const float* actual, int64_t count);
  /// output = codes * step
  void (*widen)(const uint16_t* codes, float step, float* output, int64_t count);
};

const DivergenceRoutines& divergence_routines_for(Isa isa);

}  // namespace burnish::cpu
