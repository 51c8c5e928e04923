// Functions that are within a few units in the last place of their result, for every float: subnormals, infinities and
// NaN too.
#if defined(BURNISH_SIMD_FUNCTIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_SIMD_FUNCTIONS_INL_H
#undef BURNISH_SIMD_FUNCTIONS_INL_H
#else
#define BURNISH_SIMD_FUNCTIONS_INL_H
#endif

#include <limits>

#include "runtime/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::HWY_NAMESPACE {

constexpr hn::RebindToSigned<Floats> kIntegers;
constexpr float kInfinity = std::numeric_limits<float>::infinity();
// ln 2 in two parts. The first is short, so that its product with an exponent is exact.
constexpr float kLn2High = 0x1.63p-1F;
constexpr float kLn2Low = static_cast<float>(std::numbers::ln2 - 0x1.63p-1);

/// Either operand's NaN is the result.
HWY_INLINE Vector larger(Vector a, Vector b) { return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(b)), b, a); }
HWY_INLINE Vector smaller(Vector a, Vector b) { return hn::IfThenElse(hn::Or(hn::Lt(b, a), hn::IsNaN(b)), b, a); }

/// e^x - 1 for |x| <= ln(2) / 2, by its Taylor series.
HWY_INLINE Vector expm1_near_zero(Vector x) {
  return hn::MulAdd(hn::Mul(x, x), polynomial(x, 1.0F / 2, 1.0F / 6, 1.0F / 24, 1.0F / 120, 1.0F / 720, 1.0F / 5040),
                    x);
}

HWY_INLINE Vector exponential(Vector x) {
  // What is sure to vanish is not computed, since underflow is slow on some CPUs, and masked scores are many.
  const auto vanishes = hn::Lt(x, splat(-104));
  const Vector bounded = hn::IfThenZeroElse(vanishes, hn::Min(splat(89), x));
  const auto power = hn::NearestInt(hn::Mul(bounded, splat(kLog2E)));
  const Vector whole = hn::ConvertTo(kFloats, power);
  const Vector rest = hn::NegMulAdd(whole, splat(kLn2Low), hn::NegMulAdd(whole, splat(kLn2High), bounded));
  // Two factors, as the power may be past what one float holds.
  const auto half = hn::ShiftRight<1>(power);
  const auto bias = hn::Set(kIntegers, 127);
  const Vector first = hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::Add(half, bias)));
  const Vector second = hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::Add(hn::Sub(power, half), bias)));
  const Vector result = hn::Mul(hn::MulAdd(expm1_near_zero(rest), first, first), second);
  return hn::IfThenElse(hn::IsNaN(x), x, hn::IfThenZeroElse(vanishes, result));
}

HWY_INLINE Vector exponential_minus_one(Vector x) {
  return hn::IfThenElse(hn::Lt(hn::Abs(x), splat(0.34F)), expm1_near_zero(x), hn::Sub(exponential(x), splat(1)));
}

/// ln(1 + x) for x in [-1/2, 1]: 2 atanh(s) with s = x / (2 + x), arranged so that x itself is the leading term.
HWY_INLINE Vector log1p_near_zero(Vector x) {
  const Vector s = hn::Div(x, hn::Add(x, splat(2)));
  const Vector square = hn::Mul(s, s);
  const Vector series = polynomial(square, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9, 2.0F / 11, 2.0F / 13, 2.0F / 15);
  return hn::NegMulAdd(s, hn::NegMulAdd(square, series, x), x);
}

HWY_INLINE Vector logarithm(Vector x) {
  const auto subnormal = hn::Lt(x, splat(std::numeric_limits<float>::min()));
  const auto bits = hn::BitCast(kIntegers, hn::IfThenElse(subnormal, hn::Mul(x, splat(0x1p23F)), x));
  // x = 2^power * mantissa, with the mantissa between the square roots of 1/2 and 2.
  const auto power = hn::ShiftRight<23>(hn::Sub(bits, hn::BitCast(kIntegers, splat(std::numbers::sqrt2_v<float> / 2))));
  const Vector mantissa = hn::BitCast(kFloats, hn::Sub(bits, hn::ShiftLeft<23>(power)));
  const Vector whole = hn::Sub(hn::ConvertTo(kFloats, power), hn::IfThenElseZero(subnormal, splat(23)));
  const Vector rest = hn::MulAdd(whole, splat(kLn2Low), log1p_near_zero(hn::Sub(mantissa, splat(1))));
  const Vector finite = hn::MulAdd(whole, splat(kLn2High), rest);
  const Vector undefined = hn::IfThenElse(hn::Eq(x, splat(0)), splat(-kInfinity), hn::NaN(kFloats));
  return hn::IfThenElse(hn::Gt(x, splat(0)), hn::IfThenElse(hn::Eq(x, splat(kInfinity)), x, finite), undefined);
}

HWY_INLINE Vector softplus(Vector x) { return hn::Add(relu(x), log1p_near_zero(exponential(hn::Neg(hn::Abs(x))))); }

HWY_INLINE Vector error_function(Vector x) {
  const Vector size = hn::Abs(x);
  // The minimax fit of erf(x) / x in x^2, on [0, 1].
  const Vector near = hn::Mul(x, polynomial(hn::Mul(x, x), 1.12837917F, -0.376126258F, 0.112835851F, -0.0268538119F,
                                            0.00518832756F, -0.000801019252F, 7.85385771e-05F));
  // That of log2(erfc(1 + t)) on [0, 3], weighted by its effect on the result. Past 4, erf rounds to 1.
  const Vector log_tail = polynomial(hn::Sub(hn::Min(splat(4), size), splat(1)), -2.66841677F, -3.8072186F,
                                     -1.21643305F, -0.0595892515F, 0.013802342F, -0.00231241835F, 0.000192112346F);
  return hn::IfThenElse(hn::Ge(size, splat(1)), hn::CopySignToAbs(hn::Sub(splat(1), exp2_bounded(log_tail)), x), near);
}

/// sin(x) for |x| <= pi / 2, by its Taylor series.
HWY_INLINE Vector sine_near_zero(Vector x) {
  const Vector square = hn::Mul(x, x);
  const Vector series =
      polynomial(square, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880, -1.0F / 39916800, 1.0F / 6227020800.0F);
  return hn::MulAdd(hn::Mul(x, square), series, x);
}

}  // namespace burnish::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
