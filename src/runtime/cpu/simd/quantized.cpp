#include "runtime/cpu/quantized.h"

#include "runtime/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/simd/quantized.cpp"
#include <hwy/foreach_target.h>

#include "runtime/cpu/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<int32_t> kSums;
using Sums = hn::Vec<decltype(kSums)>;

void take_off_zero_points(const ZeroPointTerms& terms) {
  const auto [sums, stride, rows, columns, row_sums, left_zero, column_sums, right_zeros] = terms;
  for (int64_t at = 0, left = columns; left > 0; at += kLanes, left -= kLanes) {
    const Sums common = hn::Mul(hn::Set(kSums, left_zero), hn::LoadU(kSums, column_sums + at));
    const Sums zeros = hn::LoadU(kSums, right_zeros + at);
    for (int64_t row = 0; row < rows; ++row) {
      int32_t* const place = sums + row * stride + at;
      const Sums before = left >= kLanes ? hn::LoadU(kSums, place) : hn::LoadN(kSums, place, left);
      const Sums after = hn::Sub(before, hn::Add(hn::Mul(hn::Set(kSums, row_sums[row]), zeros), common));
      left >= kLanes ? hn::StoreU(after, kSums, place) : hn::StoreN(after, kSums, place, left);
    }
  }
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

constexpr QuantizedRoutines kQuantizedRoutines = {take_off_zero_points, bounds_of, quantize};

}  // namespace
}  // namespace burnish::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish::cpu {

const QuantizedRoutines& quantized_routines_for(Isa isa) { return BURNISH_FOR_ISA(isa, kQuantizedRoutines); }

}  // namespace burnish::cpu
#endif
