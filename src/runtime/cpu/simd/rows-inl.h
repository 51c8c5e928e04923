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

/// `add(sum, at, left)` adds the vector at a place. Several sums take turns, as each waits for its last addition.
template <class Add>
HWY_INLINE float sum_over(int64_t width, const Add& add) {
  Vector sums[4] = {splat(0), splat(0), splat(0), splat(0)};
  int64_t at = 0;
  for (; at + 4 * kLanes <= width; at += 4 * kLanes) {
    BURNISH_UNROLL for (int v = 0; v < 4; ++v) sums[v] = add(sums[v], at + v * kLanes, kLanes);
  }
  for (; at < width; at += kLanes) sums[0] = add(sums[0], at, width - at);
  return hn::ReduceSum(kFloats, hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3])));
}

inline void normalize(const RowNorm& row) {
  const auto [terms, term_count, scale, shift, epsilon, width, output] = row;
  const float* sums = terms[0];
  for (int64_t term = 1; term < term_count; ++term, sums = output) {
    for (int64_t at = 0; at < width; at += kLanes) {
      store(hn::Add(load(sums + at, width - at), load(terms[term] + at, width - at)), output + at, width - at);
    }
  }
  const auto add_value = [sums](Vector total, int64_t at, int64_t left)
                             HWY_ATTR { return hn::Add(total, load(sums + at, left)); };
  const Vector mean = splat(shift != nullptr ? sum_over(width, add_value) / static_cast<float>(width) : 0);
  // Squares are taken about the mean, as the one-pass formula cancels when the mean dwarfs the spread.
  const float squares = sum_over(width, [sums, &mean](Vector total, int64_t at, int64_t left) HWY_ATTR {
    const Vector x = left >= kLanes ? load(sums + at) : hn::LoadNOr(mean, kFloats, sums + at, left);
    const Vector centred = hn::Sub(x, mean);
    return hn::MulAdd(centred, centred, total);
  });
  const Vector factor = splat(1 / std::sqrt(squares / static_cast<float>(width) + epsilon));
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
