#include "runtime/cpu/noise.h"

#include "runtime/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/simd/noise.cpp"
#include <hwy/foreach_target.h>

#include "runtime/cpu/simd/functions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::HWY_NAMESPACE {
namespace {

// SplitMix64's output at one place of its sequence.
HWY_INLINE uint64_t random_bits(uint64_t start, uint64_t place) {
  uint64_t bits = start + (place + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

// Box and Muller's method. Half a turn gives a sine the same distribution as a whole one.
void fill_normal(uint64_t key, int64_t first, float mean, float deviation, float* output, int64_t count) {
  constexpr int64_t kBatch = 256;
  const uint64_t start = random_bits(key, 0);
  HWY_ALIGN int32_t radii[kBatch];
  HWY_ALIGN int32_t angles[kBatch];
  for (int64_t done = 0; done < count; done += kBatch) {
    for (int64_t i = 0; i < kBatch; ++i) {
      const uint64_t bits = random_bits(start, first + done + i);
      radii[i] = static_cast<int32_t>(bits >> 33 | 1);
      angles[i] = static_cast<int32_t>(bits);
    }
    for (int64_t at = 0; at < kBatch && done + at < count; at += kLanes) {
      const Vector uniform = hn::Mul(hn::ConvertTo(kFloats, hn::Load(kIntegers, radii + at)), splat(0x1p-31F));
      const Vector radius = hn::Sqrt(hn::Mul(logarithm(uniform), splat(-2)));
      const Vector angle = hn::Mul(hn::ConvertTo(kFloats, hn::Load(kIntegers, angles + at)),
                                   splat(std::numbers::pi_v<float> * 0x1p-32F));
      const Vector normal = hn::Mul(radius, sine_near_zero(angle));
      store(hn::MulAdd(normal, splat(deviation), splat(mean)), output + done + at, count - done - at);
    }
  }
}

}  // namespace
}  // namespace burnish::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish::cpu {

NoiseRoutine noise_routine_for(Isa isa) { return BURNISH_FOR_ISA(isa, fill_normal); }

}  // namespace burnish::cpu
#endif
