#pragma once

#include <memory>

#include "base/cpu.h"
#include "runtime/kernel.h"

namespace burnish::cpu {

/// Rows of `width` elements, each a run of one channel or one position's channels.
struct NormRows {
  const float* input;
  int64_t rows;
  int64_t width;
};

struct GroupNormRoutines {
  /// For each column: sums += x - centre, and squares += (x - centre)^2.
  void (*add_moments)(const NormRows&, const float* centres, float* sums, float* squares);
  /// For each column: output = (x - centre) * factor + shift.
  void (*rescale)(const NormRows&, const float* centres, const float* factors, const float* shifts, float* output);
};

const GroupNormRoutines& group_norm_routines(Isa isa);

/// (x, scale, shift), with x as [N, C, ...], or with `channels_last` as [N, ..., C].
std::unique_ptr<Kernel> make_group_norm(Isa isa, int64_t groups, float epsilon, bool channels_last);

}  // namespace burnish::cpu
