#include "runtime/cpu/divergence.h"

#include <algorithm>
#include <cmath>

#include "runtime/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/simd/divergence.cpp"
#include <hwy/foreach_target.h>

#include "runtime/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Vector load_logits(const float* from, int64_t left) {
  return left >= kLanes ? load(from) : hn::LoadNOr(splat(-INFINITY), kFloats, from, left);
}

float largest_logit(const float* logits, int64_t count) {
  Vector top = splat(-INFINITY);
  for (int64_t at = 0; at < count; at += kLanes) top = hn::Max(top, load_logits(logits + at, count - at));
  return hn::ReduceMax(kFloats, top);
}

// Finite even for a masked logit, so that a weight of nothing times it is nothing.
HWY_INLINE Vector gap_to(float top, Vector logits) {
  const Vector gap = hn::Sub(logits, splat(top));
  return hn::IfThenElse(hn::Lt(gap, splat(-1e4F)), splat(-1e4F), gap);
}

Divergence compare_logits(const float* expected, const float* actual, int64_t count) {
  // Sums move to doubles this often, or a large term would swallow the many small ones.
  constexpr int64_t kRun = 32 * kLanes;
  const float expected_top = largest_logit(expected, count);
  const float actual_top = largest_logit(actual, count);
  double total = 0;
  double excess = 0;  // The actual total less the expected, which are too near to be subtracted at the end.
  double weighted_gap = 0;
  for (int64_t first = 0; first < count; first += kRun) {
    Vector totals = splat(0);
    Vector excesses = totals;
    Vector weighted_gaps = totals;
    for (int64_t at = first; at < std::min(first + kRun, count); at += kLanes) {
      const Vector wanted = gap_to(expected_top, load_logits(expected + at, count - at));
      const Vector found = gap_to(actual_top, load_logits(actual + at, count - at));
      const Vector weight = exp_negative(wanted);
      totals = hn::Add(totals, weight);
      // A fused multiply-add would keep one side unrounded, and equal logits would differ.
      excesses = hn::Add(excesses, hn::IfThenZeroElse(hn::Eq(wanted, found), hn::Sub(exp_negative(found), weight)));
      weighted_gaps = hn::MulAdd(weight, hn::Sub(wanted, found), weighted_gaps);
    }
    total += hn::ReduceSum(kFloats, totals);
    excess += hn::ReduceSum(kFloats, excesses);
    weighted_gap += hn::ReduceSum(kFloats, weighted_gaps);
  }
  // Rounding can take it just below zero.
  return {.nats = std::max(weighted_gap / total + std::log1p(excess / total), 0.0),
          .expected_log_total = expected_top + std::log(total),
          .actual_log_total = actual_top + std::log(total + excess),
          .expected_best = std::find(expected, expected + count, expected_top) - expected,
          .actual_best = std::find(actual, actual + count, actual_top) - actual};
}

void widen_codes(const uint16_t* codes, float step, float* output, int64_t count) {
  int64_t at = 0;
  for (; at + kLanes <= count; at += kLanes) {
    const auto whole =
        hn::PromoteTo(hn::RebindToSigned<Floats>(), hn::LoadU(hn::Rebind<uint16_t, Floats>(), codes + at));
    store(hn::Mul(hn::ConvertTo(kFloats, whole), splat(step)), output + at);
  }
  for (; at < count; ++at) output[at] = static_cast<float>(codes[at]) * step;
}

constexpr DivergenceRoutines kDivergenceRoutines = {compare_logits, widen_codes};

}  // namespace
}  // namespace burnish::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish::cpu {

const DivergenceRoutines& divergence_routines_for(Isa isa) { return BURNISH_FOR_ISA(isa, kDivergenceRoutines); }

}  // namespace burnish::cpu
#endif
