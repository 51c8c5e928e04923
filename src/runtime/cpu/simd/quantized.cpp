#include "runtime/cpu/quantized.h"

#include <algorithm>
#include <cstring>

#include "runtime/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/simd/quantized.cpp"
#include <hwy/foreach_target.h>

#include "runtime/cpu/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<int32_t> kSums;
constexpr hn::ScalableTag<int16_t> kShorts;
using Sums = hn::Vec<decltype(kSums)>;
using Shorts = hn::Vec<decltype(kShorts)>;

template <class Byte>
void widen_as(const Byte* input, int16_t zero_point, int64_t count, int16_t* output) {
  const hn::Rebind<Byte, decltype(kShorts)> bytes;
  int64_t at = 0;
  for (; at + 2 * kLanes <= count; at += 2 * kLanes) {
    const Shorts wide = hn::PromoteTo(kShorts, hn::LoadU(bytes, input + at));
    hn::StoreU(hn::Sub(wide, hn::Set(kShorts, zero_point)), kShorts, output + at);
  }
  for (; at < count; ++at) output[at] = input[at] - zero_point;
}

void widen(DType dtype, const void* input, int16_t zero_point, int64_t count, int16_t* output) {
  dtype == DType::kInt8 ? widen_as(static_cast<const int8_t*>(input), zero_point, count, output)
                        : widen_as(static_cast<const uint8_t*>(input), zero_point, count, output);
}

/// The inner product: each sum gains two products.
HWY_INLINE Sums add_products(Sums sums, Shorts left, Shorts right) {
  Sums result = hn::Add(sums, hn::WidenMulPairwiseAdd(kSums, left, right));
#if HWY_ARCH_X86
  // Else GCC multiplies the whole tile before it adds, and spills the sums to make room.
  asm volatile("" : "+v"(result.raw));
#endif
  return result;
}

template <int kRows>
HWY_NOINLINE void multiply_tiles(const IntegerBlockProduct& product, int64_t first, int64_t end) {
  const auto [all_left, panel, all_output, stride, rows, pairs, columns] = product;
  const int16_t* const panel_end = panel + 2 * pairs * kPanelWidth;
  for (int64_t row = first; row < end; row += kRows) {
    Sums sums[kRows][kTileVectors];
    BURNISH_UNROLL for (int i = 0; i < kRows; ++i) {
      BURNISH_UNROLL for (int v = 0; v < kTileVectors; ++v) sums[i][v] = hn::Zero(kSums);
    }
    const int16_t* left = all_left + row * 2 * pairs;
    for (const int16_t* right = panel; right != panel_end; right += 2 * kPanelWidth, left += 2) {
      Shorts across[kTileVectors];
      BURNISH_UNROLL for (int v = 0; v < kTileVectors; ++v) across[v] = hn::LoadU(kShorts, right + 2 * v * kLanes);
      BURNISH_UNROLL for (int i = 0; i < kRows; ++i) {
        int32_t pair = 0;
        std::memcpy(&pair, left + i * 2 * pairs, sizeof(pair));
        const Shorts factors = hn::BitCast(kShorts, hn::Set(kSums, pair));
        BURNISH_UNROLL for (int v = 0; v < kTileVectors; ++v) sums[i][v] = add_products(sums[i][v], factors, across[v]);
      }
    }
    // A narrow panel goes through the stack.
    HWY_ALIGN int32_t whole[kRows * kPanelWidth];
    int32_t* const output = all_output + row * stride;
    const bool narrow = columns < kPanelWidth;
    BURNISH_UNROLL for (int i = 0; i < kRows; ++i) {
      int32_t* const to = narrow ? whole + i * kPanelWidth : output + i * stride;
      BURNISH_UNROLL for (int v = 0; v < kTileVectors; ++v) hn::StoreU(sums[i][v], kSums, to + v * kLanes);
    }
    for (int i = 0; narrow && i < kRows; ++i) std::copy_n(whole + i * kPanelWidth, columns, output + i * stride);
  }
}

void multiply(const IntegerBlockProduct& product) {
  const int64_t whole = product.rows / kTileRows * kTileRows;
  multiply_tiles<kTileRows>(product, 0, whole);
  if (whole == product.rows) return;
  with_constant<kTileRows - 1>(product.rows - whole,
                               [&]<int kRows>() { multiply_tiles<kRows>(product, whole, product.rows); });
}

Bounds bounds_of(const float* input, int64_t count) {
  Vector least = splat(0);
  Vector most = splat(0);
  auto finite = hn::IsFinite(most);
  for (int64_t at = 0; at < count; at += kLanes) {
    const Vector x = load(input + at, count - at);
    least = hn::Min(least, x);
    most = hn::Max(most, x);
    finite = hn::And(finite, hn::IsFinite(x));
  }
  return {hn::ReduceMin(kFloats, least), hn::ReduceMax(kFloats, most), hn::AllTrue(kFloats, finite)};
}

void quantize(const float* input, float scale, uint8_t zero_point, int64_t count, uint8_t* output) {
  const hn::Rebind<uint8_t, Floats> bytes;
  for (int64_t at = 0; at < count; at += kLanes) {
    const Sums steps = hn::NearestInt(hn::Div(load(input + at, count - at), splat(scale)));
    const auto result = hn::DemoteTo(bytes, hn::Add(steps, hn::Set(kSums, zero_point)));
    count - at >= kLanes ? hn::StoreU(result, bytes, output + at) : hn::StoreN(result, bytes, output + at, count - at);
  }
}

constexpr QuantizedRoutines kQuantizedRoutines = {kPanelWidth, widen, multiply, bounds_of, quantize};

}  // namespace
}  // namespace burnish::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish::cpu {

const QuantizedRoutines& quantized_routines_for(Isa isa) { return BURNISH_FOR_ISA(isa, kQuantizedRoutines); }

}  // namespace burnish::cpu
#endif
