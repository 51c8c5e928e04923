// Reading and writing the rows of a key-value cache. A uint16_t element is the bits of an fp16.
#if defined(BURNISH_SIMD_CACHE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_SIMD_CACHE_INL_H
#undef BURNISH_SIMD_CACHE_INL_H
#else
#define BURNISH_SIMD_CACHE_INL_H
#endif

#include <algorithm>
#include <limits>
#include <type_traits>

#include "runtime/cpu/decoding/routines.h"
#include "runtime/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::HWY_NAMESPACE {

constexpr hn::Rebind<uint16_t, Floats> kHalfBits;
constexpr hn::Rebind<hwy::float16_t, Floats> kHalves;

constexpr float kHiddenScore = -std::numeric_limits<float>::infinity();
/// A query's own key, when that is hidden: beside a real score it has no weight, and beside hidden ones all of it.
constexpr float kHiddenOwnScore = -1e30F;

/// Lanes past the `left` elements that remain load as zero.
template <class Element>
HWY_INLINE Vector load_cached(const Element* from, int64_t left = kLanes) {
  if constexpr (std::is_same_v<Element, float>) {
    return load(from, left);
  } else {
    const auto bits = left >= kLanes ? hn::LoadU(kHalfBits, from) : hn::LoadN(kHalfBits, from, left);
    return hn::PromoteTo(kFloats, hn::BitCast(kHalves, bits));
  }
}

/// Copies a head's row at a new position, turned.
HWY_NOINLINE inline void turn_row(const float* from, int64_t size, const Turn& turn, int64_t position, float* to) {
  const int64_t pairs = turn.pairs;
  std::copy(from + 2 * pairs, from + size, to + 2 * pairs);
  const float* const cos = turn.cos + position * pairs;
  const float* const sin = turn.sin + position * pairs;
  for (int64_t pair = 0; turn.interleaved && pair < pairs; ++pair) {
    to[2 * pair] = from[2 * pair] * cos[pair] - from[2 * pair + 1] * sin[pair];
    to[2 * pair + 1] = from[2 * pair + 1] * cos[pair] + from[2 * pair] * sin[pair];
  }
  for (int64_t at = 0, left = pairs; !turn.interleaved && left > 0; at += kLanes, left -= kLanes) {
    const Vector first = load(from + at, left);
    const Vector second = load(from + pairs + at, left);
    const Vector cosine = load(cos + at, left);
    const Vector sine = load(sin + at, left);
    store(hn::NegMulAdd(second, sine, hn::Mul(first, cosine)), to + at, left);
    store(hn::MulAdd(first, sine, hn::Mul(second, cosine)), to + pairs + at, left);
  }
}

HWY_INLINE void store_rounded(const float* from, const CacheRows& cache, int64_t place) {
  const Vector largest = splat(65504);
  void* const row = cache.row(place);
  for (int64_t at = 0, left = cache.size; left > 0; at += kLanes, left -= kLanes) {
    const Vector clipped = at_most(largest, at_least(hn::Neg(largest), load(from + at, left)));
    const auto halves = hn::DemoteTo(kHalves, clipped);
    if (!cache.half) {
      store(hn::PromoteTo(kFloats, halves), static_cast<float*>(row) + at, left);
    } else if (left >= kLanes) {
      hn::StoreU(hn::BitCast(kHalfBits, halves), kHalfBits, static_cast<uint16_t*>(row) + at);
    } else {
      hn::StoreN(hn::BitCast(kHalfBits, halves), kHalfBits, static_cast<uint16_t*>(row) + at, left);
    }
  }
}

inline void append(const NewRows& rows) {
  for (int64_t row = 0; row < rows.count; ++row) {
    const int64_t place = rows.first_place + row;
    float* const turned = rows.rounded ? rows.scratch : reinterpret_cast<float*>(rows.cache.row(place));
    turn_row(rows.source.start + row * rows.source.stride, rows.cache.size, rows.turn, row, turned);
    if (rows.rounded) store_rounded(turned, rows.cache, place);
  }
}

HWY_INLINE Vector capped(Vector score, float cap) { return hn::Mul(splat(cap), tanh(hn::Mul(score, splat(1 / cap)))); }

}  // namespace burnish::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
