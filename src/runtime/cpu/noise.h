#pragma once

#include <memory>

#include "base/cpu.h"
#include "runtime/kernel.h"

namespace burnish::cpu {

/// Fills `output` with normal numbers, which are a function of `key` and of their places, counted from `first`.
using NoiseRoutine = void (*)(uint64_t key, int64_t first, float mean, float deviation, float* output, int64_t count);

NoiseRoutine noise_routine_for(Isa isa);

/// Fills an fp32 result with normal numbers, which differ on each call.
std::unique_ptr<Kernel> make_normal_noise(Isa isa, float mean, float deviation);

}  // namespace burnish::cpu
