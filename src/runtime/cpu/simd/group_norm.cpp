#include "runtime/cpu/group_norm.h"

#include "runtime/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/simd/group_norm.cpp"
#include <hwy/foreach_target.h>

#include "runtime/cpu/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::HWY_NAMESPACE {
namespace {

void add_moments(const NormRows& block, const float* centres, float* sums, float* squares) {
  for (int64_t row = 0; row < block.rows; ++row) {
    const float* const input = block.input + row * block.width;
    for (int64_t at = 0, left = block.width; left > 0; at += kLanes, left -= kLanes) {
      const Vector x = hn::Sub(load(input + at, left), load(centres + at, left));
      store(hn::Add(load(sums + at, left), x), sums + at, left);
      store(hn::MulAdd(x, x, load(squares + at, left)), squares + at, left);
    }
  }
}

void rescale(const NormRows& block, const float* centres, const float* factors, const float* shifts, float* output) {
  for (int64_t start = 0; start < block.rows * block.width; start += block.width) {
    for (int64_t at = 0, left = block.width; left > 0; at += kLanes, left -= kLanes) {
      const Vector x = hn::Sub(load(block.input + start + at, left), load(centres + at, left));
      store(hn::MulAdd(x, load(factors + at, left), load(shifts + at, left)), output + start + at, left);
    }
  }
}

constexpr GroupNormRoutines kGroupNormRoutines = {add_moments, rescale};

}  // namespace
}  // namespace burnish::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish::cpu {

const GroupNormRoutines& group_norm_routines(Isa isa) { return BURNISH_FOR_ISA(isa, kGroupNormRoutines); }

}  // namespace burnish::cpu
#endif
