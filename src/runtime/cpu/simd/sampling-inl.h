// Pooling and resampling.
#if defined(BURNISH_SIMD_SAMPLING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_SIMD_SAMPLING_INL_H
#undef BURNISH_SIMD_SAMPLING_INL_H
#else
#define BURNISH_SIMD_SAMPLING_INL_H
#endif

#include <algorithm>
#include <limits>

#include "runtime/cpu/image/routines.h"
#include "runtime/cpu/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::HWY_NAMESPACE::image {

/// A maximum keeps any NaN.
template <bool kMaximum>
HWY_INLINE Vector combined(Vector so_far, Vector x) {
  if constexpr (kMaximum) return hn::IfThenElse(hn::Or(hn::Gt(x, so_far), hn::IsNaN(x)), x, so_far);
  return hn::Add(so_far, x);
}

/// `kVectors` of channels from `at`. Only a lone vector may be partial.
template <bool kMaximum, int kVectors>
HWY_INLINE void pool_vectors(const PoolWindow& window, int64_t at) {
  constexpr int64_t kRun = 256;  // Summing a run at a time keeps the rounding error of a large window small.
  const Vector neutral = splat(kMaximum ? -std::numeric_limits<float>::infinity() : 0);
  const int64_t left = kVectors == 1 ? window.channels - at : kLanes;
  Vector totals[kVectors];
  BURNISH_UNROLL for (int v = 0; v < kVectors; ++v) totals[v] = neutral;
  for (int64_t row = 0; row < window.rows; ++row) {
    for (int64_t first = 0; first < window.columns; first += kRun) {
      Vector run[kVectors];
      BURNISH_UNROLL for (int v = 0; v < kVectors; ++v) run[v] = kMaximum ? totals[v] : neutral;
      for (int64_t column = first; column < std::min(window.columns, first + kRun); ++column) {
        const float* const pixel = window.input + row * window.row_stride + column * window.column_stride + at;
        BURNISH_UNROLL for (int v = 0; v < kVectors; ++v) {
          run[v] = combined<kMaximum>(run[v], load(pixel + v * kLanes, left));
        }
      }
      BURNISH_UNROLL for (int v = 0; v < kVectors; ++v) totals[v] = kMaximum ? run[v] : hn::Add(totals[v], run[v]);
    }
  }
  BURNISH_UNROLL for (int v = 0; v < kVectors; ++v) {
    store(kMaximum ? totals[v] : hn::Div(totals[v], splat(window.divisor)), window.output + at + v * kLanes, left);
  }
}

template <bool kMaximum>
void pool(const PoolWindow& window) {
  constexpr int kVectors = 4;
  int64_t at = 0;
  for (; at + kVectors * kLanes <= window.channels; at += kVectors * kLanes)
    pool_vectors<kMaximum, kVectors>(window, at);
  for (; at < window.channels; at += kLanes) pool_vectors<kMaximum, 1>(window, at);
}

inline void blend(const RowBlend& rows) {
  const auto [input, all_sources, all_weights, taps, count, width, fill, output] = rows;
  for (int64_t row = 0; row < count; ++row) {
    const int64_t* const sources = all_sources + row * taps;
    const double* const weights = all_weights + row * taps;
    if (sources[0] < 0) {
      std::fill_n(output + row * width, width, fill);
    } else if (width == 1) {
      double sum = weights[0] * input[sources[0]];
      for (int64_t tap = 1; tap < taps; ++tap) sum += weights[tap] * input[sources[tap]];
      output[row] = static_cast<float>(sum);
    } else {
      const Vector first = splat(static_cast<float>(weights[0]));
      for (int64_t at = 0, left = width; left > 0; at += kLanes, left -= kLanes) {
        Vector sum = hn::Mul(first, load(input + sources[0] * width + at, left));
        for (int64_t tap = 1; tap < taps; ++tap) {
          sum = hn::MulAdd(splat(static_cast<float>(weights[tap])), load(input + sources[tap] * width + at, left), sum);
        }
        store(sum, output + row * width + at, left);
      }
    }
  }
}

}  // namespace burnish::cpu::HWY_NAMESPACE::image
HWY_AFTER_NAMESPACE();

#endif
