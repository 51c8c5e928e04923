// The vector type, and the register tile that every matrix product is made of.
#if defined(BURNISH_SIMD_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_SIMD_TILE_INL_H
#undef BURNISH_SIMD_TILE_INL_H
#else
#define BURNISH_SIMD_TILE_INL_H
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include "runtime/cpu/routines.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;

constexpr Floats kFloats;
constexpr int64_t kLanes = hn::MaxLanes(kFloats);

// A tile's sums, one row of the right operand and one broadcast fill the registers: 6 x 4 + 5 of 32, or 6 x 2 + 3
// of 16.
constexpr int kTileVectors = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3 ? 2 : 4;
constexpr int64_t kPanelWidth = kTileVectors * kLanes;

// Loops over a tile must unroll whole, or its array cannot live in registers.
#define BURNISH_UNROLL _Pragma("GCC unroll 8")

HWY_INLINE Vector splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Vector load(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void store(Vector vector, float* to) { hn::StoreU(vector, kFloats, to); }

// With `left` elements to go, which may be fewer than a vector. Lanes past the end load as zero.
HWY_INLINE Vector load(const float* from, int64_t left) {
  return left >= kLanes ? load(from) : hn::LoadN(kFloats, from, left);
}
HWY_INLINE void store(Vector vector, float* to, int64_t left) {
  left >= kLanes ? store(vector, to) : hn::StoreN(vector, kFloats, to, left);
}

constexpr int64_t kLineBytes = 64;

/// Asks for many lines at once, so that their misses overlap.
HWY_INLINE void fetch_rows(const float* start, int64_t stride, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row, start += stride) {
    for (int64_t column = 0; column < columns; column += kLineBytes / sizeof(float)) hwy::Prefetch(start + column);
  }
}

HWY_INLINE Vector add_product(Vector left, Vector right, Vector sum) {
#if HWY_TARGET == HWY_AVX2
  // Left to itself, GCC mixes the steps of an unrolled loop, and with one register to spare it spills the sums.
  asm volatile("vfmadd231ps %2, %1, %0" : "+x"(sum.raw) : "x"(left.raw), "x"(right.raw));
  return sum;
#else
  return hn::MulAdd(left, right, sum);
#endif
}

template <int kRows, int kVectors>
struct Tile {
  Vector sums[kRows][kVectors];

  HWY_INLINE void clear() {
    BURNISH_UNROLL for (int row = 0; row < kRows; ++row) {
      BURNISH_UNROLL for (int v = 0; v < kVectors; ++v) sums[row][v] = hn::Zero(kFloats);
    }
  }

  HWY_INLINE void read(const float* from, int64_t stride) {
    BURNISH_UNROLL for (int row = 0; row < kRows; ++row) {
      BURNISH_UNROLL for (int v = 0; v < kVectors; ++v) sums[row][v] = load(from + row * stride + v * kLanes);
    }
  }

  HWY_INLINE void add(const float* from, int64_t stride) {
    BURNISH_UNROLL for (int row = 0; row < kRows; ++row) {
      BURNISH_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[row][v] = hn::Add(sums[row][v], load(from + row * stride + v * kLanes));
      }
    }
  }

  /// Adds the outer product of a column of the left operand and a row of the right one.
  HWY_INLINE void multiply_add(const float* left, int64_t left_stride, const float* right) {
    Vector across[kVectors];
    BURNISH_UNROLL for (int v = 0; v < kVectors; ++v) across[v] = load(right + v * kLanes);
    BURNISH_UNROLL for (int row = 0; row < kRows; ++row) {
      const Vector factor = splat(left[row * left_stride]);
      BURNISH_UNROLL for (int v = 0; v < kVectors; ++v) sums[row][v] = add_product(factor, across[v], sums[row][v]);
    }
  }

  HWY_INLINE void write(float* to, int64_t stride) const {
    BURNISH_UNROLL for (int row = 0; row < kRows; ++row) {
      BURNISH_UNROLL for (int v = 0; v < kVectors; ++v) store(sums[row][v], to + row * stride + v * kLanes);
    }
  }
};

/// Calls `work.template operator()<count>()` for a count from 1 to kMost that is known only at run time.
template <int kMost, class Work>
HWY_INLINE void with_constant(int64_t count, const Work& work) {
  if constexpr (kMost > 1) {
    if (count < kMost) return with_constant<kMost - 1>(count, work);
  }
  work.template operator()<kMost>();
}

/// Calls `work.template operator()<height>(first, end)` on runs of tiles that cover `rows`. Heights differ by one at
/// most, since a tile of one or two rows cannot keep the multipliers busy.
template <class Work>
HWY_INLINE void for_each_height(int64_t rows, const Work& work) {
  const int64_t tiles = (rows + kTileRows - 1) / kTileRows;
  const int64_t taller_rows = rows % tiles * (rows / tiles + 1);
  const auto run = [&](int64_t height, int64_t first, int64_t end) {
    with_constant<kTileRows>(height, [&]<int kRows>() { work.template operator()<kRows>(first, end); });
  };
  if (taller_rows > 0) run(rows / tiles + 1, 0, taller_rows);
  run(rows / tiles, taller_rows, rows);
}

}  // namespace burnish::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
