// Routines that sweep one row.
#if defined(BURNISH_SIMD_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_SIMD_ROWS_INL_H
#undef BURNISH_SIMD_ROWS_INL_H
#else
#define BURNISH_SIMD_ROWS_INL_H
#endif

#include <cmath>

#include "runtime/cpu/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::HWY_NAMESPACE {

inline void normalize(const RowNorm& row) {
  const auto [terms, term_count, scale, shift, epsilon, width, output] = row;
  const float* sums = terms[0];
  for (int64_t term = 1; term < term_count; ++term, sums = output) {
    for (int64_t at = 0; at < width; at += kLanes) {
      store(hn::Add(load(sums + at, width - at), load(terms[term] + at, width - at)), output + at, width - at);
    }
  }
  Vector total = hn::Zero(kFloats);
  for (int64_t at = 0; shift != nullptr && at < width; at += kLanes)
    total = hn::Add(total, load(sums + at, width - at));
  const Vector mean = hn::Div(hn::SumOfLanes(kFloats, total), splat(static_cast<float>(width)));
  // Squares are taken about the mean, as the one-pass formula cancels when the mean dwarfs the spread.
  Vector squares = hn::Zero(kFloats);
  for (int64_t at = 0; at < width; at += kLanes) {
    const Vector x = width - at >= kLanes ? load(sums + at) : hn::LoadNOr(mean, kFloats, sums + at, width - at);
    const Vector centred = hn::Sub(x, mean);
    squares = hn::MulAdd(centred, centred, squares);
  }
  const Vector factor = splat(1 / std::sqrt(hn::ReduceSum(kFloats, squares) / static_cast<float>(width) + epsilon));
  for (int64_t at = 0; at < width; at += kLanes) {
    const int64_t left = width - at;
    const Vector standard = hn::Mul(hn::Sub(load(sums + at, left), mean), factor);
    const Vector offset = shift != nullptr ? load(shift + at, left) : hn::Zero(kFloats);
    store(hn::MulAdd(standard, load(scale + at, left), offset), output + at, left);
  }
}

inline void add_scaled(const float* row, float weight, float* sums, int64_t count) {
  for (int64_t at = 0; at < count; at += kLanes) {
    store(hn::MulAdd(splat(weight), load(row + at, count - at), load(sums + at, count - at)), sums + at, count - at);
  }
}

}  // namespace burnish::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
