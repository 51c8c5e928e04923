// The routine of each instruction of an element-wise program.
#include "runtime/cpu/elementwise.h"

#include <cmath>

#include "base/arithmetic.h"
#include "runtime/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/simd/elementwise.cpp"
#include <hwy/foreach_target.h>

#include "runtime/cpu/simd/functions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::HWY_NAMESPACE {
namespace {

using enum Opcode;
using Truth = uint8_t;  // Any byte but zero is true.

template <Vector (*kFunction)(Vector)>
void unary(const void* a, const void* /*b*/, const void* /*c*/, void* result, int64_t count) {
  for (int64_t at = 0; at < count; at += kLanes) {
    store(kFunction(load(static_cast<const float*>(a) + at)), static_cast<float*>(result) + at);
  }
}

template <Vector (*kFunction)(Vector, Vector)>
void binary(const void* a, const void* b, const void* /*c*/, void* result, int64_t count) {
  for (int64_t group = 0; group < count; group += 2 * kLanes) {
    BURNISH_UNROLL for (int64_t v = 0; v < 2; ++v) {
      const int64_t at = group + v * kLanes;
      store(kFunction(load(static_cast<const float*>(a) + at), load(static_cast<const float*>(b) + at)),
            static_cast<float*>(result) + at);
    }
  }
}

// Where types of several widths meet, the compiler makes vectors of a group's loop. A group of 1 touches no padding.
template <class From, class To, To (*kFunction)(From, From), int64_t kGroup = kElementGroup>
void each(const void* HWY_RESTRICT a, const void* HWY_RESTRICT b, const void* /*c*/, void* HWY_RESTRICT result,
          int64_t count) {
  for (int64_t at = 0; at < count; at += kGroup) {
    for (int64_t i = 0; i < kGroup; ++i) {
      static_cast<To*>(result)[at + i] =
          kFunction(static_cast<const From*>(a)[at + i], static_cast<const From*>(b)[at + i]);
    }
  }
}

template <class T>
void select(const void* HWY_RESTRICT a, const void* HWY_RESTRICT b, const void* HWY_RESTRICT condition,
            void* HWY_RESTRICT result, int64_t count) {
  for (int64_t at = 0; at < count; at += kElementGroup) {
    for (int64_t i = 0; i < kElementGroup; ++i) {
      const T chosen = static_cast<const T*>(a)[at + i];
      const T other = static_cast<const T*>(b)[at + i];
      static_cast<T*>(result)[at + i] = static_cast<const Truth*>(condition)[at + i] != 0 ? chosen : other;
    }
  }
}

// The angle is reduced in doubles, which is good to a float's last place up to a million. The library does the rest.
template <bool kCosine>
void sinusoid(const void* a, const void* /*b*/, const void* /*c*/, void* result, int64_t count) {
  constexpr double kPiHigh = 0x1.921fb544p1;  // Short, so that its multiples are exact.
  constexpr double kPiLow = 0x1.0b4611a626331p-33;
  constexpr double kRounder = 0x1.8p52;
  constexpr double kPhase = kCosine ? 0.5 : 0;
  const hn::ScalableTag<double> doubles;
  const hn::Rebind<float, decltype(doubles)> halves;
  const auto* const input = static_cast<const float*>(a);
  auto* const output = static_cast<float*>(result);
  for (int64_t at = 0; at < round_up(count, kLanes); at += kLanes / 2) {
    const auto x = hn::PromoteTo(doubles, hn::LoadU(halves, input + at));
    const auto turns = hn::MulAdd(x, hn::Set(doubles, std::numbers::inv_pi), hn::Set(doubles, kPhase));
    const auto rounded = hn::Add(turns, hn::Set(doubles, kRounder));
    const auto whole = hn::Sub(hn::Sub(rounded, hn::Set(doubles, kRounder)), hn::Set(doubles, kPhase));
    const auto rest =
        hn::NegMulAdd(whole, hn::Set(doubles, kPiLow), hn::NegMulAdd(whole, hn::Set(doubles, kPiHigh), x));
    const auto odd = hn::ShiftLeft<63>(hn::BitCast(hn::RebindToUnsigned<decltype(doubles)>(), rounded));
    hn::StoreU(hn::DemoteTo(halves, hn::Xor(rest, hn::BitCast(doubles, odd))), halves, output + at);
  }
  for (int64_t at = 0; at < count; at += kLanes) {
    store(sine_near_zero(load(output + at)), output + at);
    if (hn::AllFalse(kFloats, hn::Gt(hn::Abs(load(input + at)), splat(1e6F)))) continue;
    for (int64_t i = at; i < at + kLanes; ++i) {
      if (std::abs(input[i]) > 1e6F) output[i] = kCosine ? std::cos(input[i]) : std::sin(input[i]);
    }
  }
}

HWY_INLINE Vector add(Vector a, Vector b) { return hn::Add(a, b); }
HWY_INLINE Vector subtract(Vector a, Vector b) { return hn::Sub(a, b); }
HWY_INLINE Vector multiply(Vector a, Vector b) { return hn::Mul(a, b); }
HWY_INLINE Vector divide(Vector a, Vector b) { return hn::Div(a, b); }
HWY_INLINE Vector negate(Vector x) { return hn::Neg(x); }
HWY_INLINE Vector magnitude(Vector x) { return hn::Abs(x); }
HWY_INLINE Vector root(Vector x) { return hn::Sqrt(x); }
HWY_INLINE Vector round_down(Vector x) { return hn::Floor(x); }
HWY_INLINE Vector round_upwards(Vector x) { return hn::Ceil(x); }
HWY_INLINE Vector round_to_even(Vector x) { return hn::Round(x); }
HWY_INLINE Vector sign(Vector x) { return hn::IfThenElse(hn::Gt(hn::Abs(x), splat(0)), hn::CopySign(splat(1), x), x); }
HWY_INLINE Vector scale_negative(Vector x, Vector slope) {
  return hn::IfThenElse(hn::Lt(x, splat(0)), hn::Mul(x, slope), x);
}
// Unlike the square root, this is positive for -0 and minus infinity.
HWY_INLINE Vector half_power(Vector x) { return hn::Abs(hn::IfThenElse(hn::Eq(x, splat(-kInfinity)), x, hn::Sqrt(x))); }
float power(float base, float exponent) { return std::pow(base, exponent); }

ElementRoutine float_routine(Opcode opcode) {
  switch (opcode) {
    case kAdd: return binary<add>;
    case kSubtract: return binary<subtract>;
    case kMultiply: return binary<multiply>;
    case kDivide: return binary<divide>;
    case kMaximum: return binary<larger>;
    case kMinimum: return binary<smaller>;
    case kNegate: return unary<negate>;
    case kAbs: return unary<magnitude>;
    case kSign: return unary<sign>;
    case kPower: return each<float, float, power, 1>;
    case kHalfPower: return unary<half_power>;
    case kSqrt: return unary<root>;
    case kFloor: return unary<round_down>;
    case kCeil: return unary<round_upwards>;
    case kRound: return unary<round_to_even>;
    case kExp: return unary<exponential>;
    case kExpMinusOne: return unary<exponential_minus_one>;
    case kLog: return unary<logarithm>;
    case kErf: return unary<error_function>;
    case kSin: return sinusoid<false>;
    case kCos: return sinusoid<true>;
    case kRelu: return unary<relu>;
    case kScaleNegative: return binary<scale_negative>;
    case kTanh: return unary<tanh>;
    case kSigmoid: return unary<sigmoid>;
    case kSoftplus: return unary<softplus>;
    case kGelu: return unary<gelu>;
    case kGeluTanh: return unary<gelu_tanh>;
    case kSilu: return unary<silu>;
    default: return nullptr;
  }
}

template <class T, Opcode kOpcode>
HWY_INLINE T on_integers(T a, T b) {
  const auto x = static_cast<std::make_unsigned_t<T>>(a);
  const auto y = static_cast<std::make_unsigned_t<T>>(b);
  if constexpr (kOpcode == kAdd) return x + y;
  if constexpr (kOpcode == kSubtract) return x - y;
  if constexpr (kOpcode == kMultiply) return x * y;
  if constexpr (kOpcode == kDivide) return a / b;
  if constexpr (kOpcode == kModulo) return a % b + (a % b < 0 ? b : 0);
  if constexpr (kOpcode == kMaximum) return a < b ? b : a;
  if constexpr (kOpcode == kMinimum) return b < a ? b : a;
  if constexpr (kOpcode == kNegate) return 0 - x;
  if constexpr (kOpcode == kAbs) return a < 0 ? 0 - x : x;
}

template <class T>
ElementRoutine integer_routine(Opcode opcode) {
  switch (opcode) {
    case kAdd: return each<T, T, on_integers<T, kAdd>>;
    case kSubtract: return each<T, T, on_integers<T, kSubtract>>;
    case kMultiply: return each<T, T, on_integers<T, kMultiply>>;
    case kDivide: return each<T, T, on_integers<T, kDivide>, 1>;
    case kModulo: return each<T, T, on_integers<T, kModulo>, 1>;
    case kMaximum: return each<T, T, on_integers<T, kMaximum>>;
    case kMinimum: return each<T, T, on_integers<T, kMinimum>>;
    case kNegate: return each<T, T, on_integers<T, kNegate>>;
    case kAbs: return each<T, T, on_integers<T, kAbs>>;
    default: return nullptr;
  }
}

template <class T, Opcode kOpcode>
HWY_INLINE Truth holds(T a, T b) {
  if constexpr (kOpcode == kEqual) return a == b;
  if constexpr (kOpcode == kLess) return a < b;
  if constexpr (kOpcode == kLessOrEqual) return a <= b;
  if constexpr (kOpcode == kAnd) return (a != 0) & (b != 0);
  if constexpr (kOpcode == kOr) return (a | b) != 0;
  if constexpr (kOpcode == kXor) return (a != 0) != (b != 0);
  if constexpr (kOpcode == kNot) return a == 0;
  if constexpr (kOpcode == kCast) return a != 0;
}

template <class T>
ElementRoutine comparison(Opcode opcode) {
  switch (opcode) {
    case kEqual: return each<T, Truth, holds<T, kEqual>>;
    case kLess: return each<T, Truth, holds<T, kLess>>;
    case kLessOrEqual: return each<T, Truth, holds<T, kLessOrEqual>>;
    case kCast: return each<T, Truth, holds<T, kCast>>;
    default: return nullptr;
  }
}

ElementRoutine logic(Opcode opcode) {
  switch (opcode) {
    case kAnd: return each<Truth, Truth, holds<Truth, kAnd>>;
    case kOr: return each<Truth, Truth, holds<Truth, kOr>>;
    case kXor: return each<Truth, Truth, holds<Truth, kXor>>;
    case kNot: return each<Truth, Truth, holds<Truth, kNot>>;
    case kSelect: return select<Truth>;
    default: return nullptr;
  }
}

template <class From, class To, bool kFromTruth>
HWY_INLINE To converted(From value, From /*unused*/) {
  if constexpr (kFromTruth) return static_cast<To>(static_cast<int32_t>(value != 0));
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    if (std::isnan(value)) return 0;
    if (value >= static_cast<From>(std::numeric_limits<To>::max())) return std::numeric_limits<To>::max();
    if (value <= static_cast<From>(std::numeric_limits<To>::min())) return std::numeric_limits<To>::min();
  }
  return static_cast<To>(value);
}

// Saturates, and gives zero for NaN, as `converted` does.
template <class Byte>
void floats_to_bytes(const void* a, const void* /*b*/, const void* /*c*/, void* result, int64_t count) {
  const hn::Rebind<Byte, Floats> bytes;
  for (int64_t at = 0; at < count; at += kLanes) {
    const Vector x = load(static_cast<const float*>(a) + at);
    const auto whole = hn::ConvertTo(kIntegers, hn::IfThenZeroElse(hn::IsNaN(x), x));
    hn::StoreU(hn::DemoteTo(bytes, whole), bytes, static_cast<Byte*>(result) + at);
  }
}

// To nearest even, and to infinity past the largest number.
template <class Half>
void floats_to_halves(const void* a, const void* /*b*/, const void* /*c*/, void* result, int64_t count) {
  const hn::Rebind<Half, Floats> halves;
  for (int64_t at = 0; at < count; at += kLanes) {
    hn::StoreU(hn::DemoteTo(halves, load(static_cast<const float*>(a) + at)), halves, static_cast<Half*>(result) + at);
  }
}

// Without F16C, Highway's own conversion makes numbers of infinities and NaNs.
void float16s_to_floats(const void* a, const void* /*b*/, const void* /*c*/, void* result, int64_t count) {
  const hn::Rebind<uint16_t, Floats> halves;
  const auto rebias = hn::Set(kIntegers, (127 - 15) << 23);
  for (int64_t at = 0; at < count; at += kLanes) {
    const auto bits = hn::PromoteTo(kIntegers, hn::LoadU(halves, static_cast<const uint16_t*>(a) + at));
    const auto size = hn::And(bits, hn::Set(kIntegers, 0x7FFF));
    const auto if_not_finite = hn::IfThenElseZero(hn::Gt(size, hn::Set(kIntegers, 0x7BFF)), rebias);
    const auto normal = hn::Add(hn::Add(hn::ShiftLeft<13>(size), rebias), if_not_finite);
    const auto subnormal = hn::BitCast(kIntegers, hn::Mul(hn::ConvertTo(kFloats, size), splat(0x1p-24F)));
    const auto wide = hn::IfThenElse(hn::Lt(size, hn::Set(kIntegers, 0x400)), subnormal, normal);
    store(hn::BitCast(kFloats, hn::Or(wide, hn::ShiftLeft<16>(hn::Xor(bits, size)))), static_cast<float*>(result) + at);
  }
}

HWY_INLINE float from_bfloat16(uint16_t bits, uint16_t /*unused*/) {
  return hwy::BitCastScalar<float>(uint32_t{bits} << 16);
}

template <class From, bool kFromTruth = false>
ElementRoutine conversion(DType to) {
  switch (to) {
    case DType::kFloat32: return each<From, float, converted<From, float, kFromTruth>>;
    case DType::kInt32: return each<From, int32_t, converted<From, int32_t, kFromTruth>>;
    case DType::kInt64: return each<From, int64_t, converted<From, int64_t, kFromTruth>>;
    default: return nullptr;
  }
}

template <class T>
ElementRoutine number_routine(Opcode opcode, DType to) {
  if (to == DType::kBool) return comparison<T>(opcode);
  if (opcode == kCast) return conversion<T>(to);
  if (opcode == kSelect) return select<hwy::MakeUnsigned<T>>;
  if constexpr (std::is_integral_v<T>) {
    return integer_routine<T>(opcode);
  } else {
    return float_routine(opcode);
  }
}

ElementRoutine find_routine(Opcode opcode, DType from, DType to) {
  switch (from) {
    case DType::kFloat32:
      if (opcode == kCast && to == DType::kUint8) return floats_to_bytes<uint8_t>;
      if (opcode == kCast && to == DType::kInt8) return floats_to_bytes<int8_t>;
      if (opcode == kCast && to == DType::kFloat16) return floats_to_halves<hwy::float16_t>;
      if (opcode == kCast && to == DType::kBFloat16) return floats_to_halves<hwy::bfloat16_t>;
      return number_routine<float>(opcode, to);
    case DType::kFloat16: return opcode == kCast && to == DType::kFloat32 ? float16s_to_floats : nullptr;
    case DType::kBFloat16:
      return opcode == kCast && to == DType::kFloat32 ? each<uint16_t, float, from_bfloat16> : nullptr;
    case DType::kInt32: return number_routine<int32_t>(opcode, to);
    case DType::kInt64: return number_routine<int64_t>(opcode, to);
    case DType::kBool: return opcode == kCast ? conversion<Truth, true>(to) : logic(opcode);
    case DType::kUint8: return opcode == kCast ? conversion<uint8_t>(to) : nullptr;
    case DType::kInt8: return opcode == kCast ? conversion<int8_t>(to) : nullptr;
    default: return nullptr;
  }
}

}  // namespace
}  // namespace burnish::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish::cpu {

ElementRoutine find_element_routine(Isa isa, Opcode opcode, DType from, DType to) {
  return (BURNISH_FOR_ISA(isa, find_routine))(opcode, from, to);
}

}  // namespace burnish::cpu
#endif
