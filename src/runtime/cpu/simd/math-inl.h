// The exponential, and the activations built on it. Each is within a few units in the last place of max(|y|, 1).
#if defined(BURNISH_SIMD_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_SIMD_MATH_INL_H
#undef BURNISH_SIMD_MATH_INL_H
#else
#define BURNISH_SIMD_MATH_INL_H
#endif

#include <numbers>

#include "runtime/cpu/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::HWY_NAMESPACE {

constexpr float kLog2E = std::numbers::log2e_v<float>;

/// Coefficients from the constant term up.
template <class... Higher>
HWY_INLINE Vector polynomial(Vector x, float constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(constant);
  } else {
    return hn::MulAdd(polynomial(x, higher...), x, splat(constant));
  }
}

// Both keep a NaN in `x`, as x86's own instructions do for their second operand.
HWY_INLINE Vector at_least(Vector low, Vector x) {
  return HWY_ARCH_X86 ? hn::Max(low, x) : hn::IfThenElse(hn::Lt(x, low), low, x);
}
HWY_INLINE Vector at_most(Vector high, Vector x) {
  return HWY_ARCH_X86 ? hn::Min(high, x) : hn::IfThenElse(hn::Gt(x, high), high, x);
}

/// 2^x for |x| < 126, to a relative error of 2e-7.
HWY_INLINE Vector exp2_bounded(Vector x) {
  // The minimax fit of 2^f on [-1/2, 1/2].
  const auto of_fraction = [](Vector fraction) HWY_ATTR {
    return polynomial(fraction, 1.0F, 0.693146978F, 0.240222421F, 0.0555073374F, 0.00967151264F, 0.00132647291F);
  };
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  const Vector fraction{_mm512_reduce_ps(x.raw, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC)};
  return {_mm512_maskz_scalef_ps(0xFFFF, of_fraction(fraction).raw, hn::Sub(x, fraction).raw)};
#else
  // Adding 1.5 * 2^23 rounds x to an integer in the mantissa's low bits; with the 127, they are an exponent field.
  const Vector shifter = splat(0x1.8p23F + 127);
  const Vector shifted = hn::Add(x, shifter);
  const Vector whole = hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), shifted)));
  return hn::Mul(whole, of_fraction(hn::Sub(x, hn::Sub(shifted, shifter))));
#endif
}

/// 2^x for x <= 0. It stops at 2^-100, which no sum notices, so that products stay clear of slow subnormals.
HWY_INLINE Vector exp2_negative(Vector x) { return exp2_bounded(at_least(splat(-100), x)); }
HWY_INLINE Vector exp_negative(Vector x) { return exp2_negative(hn::Mul(x, splat(kLog2E))); }

HWY_INLINE Vector sigmoid(Vector x) {
  // Exactly zero where exp_negative stops, since callers multiply by x, which may be huge.
  const Vector small = hn::IfThenZeroElse(hn::Gt(hn::Abs(x), splat(69)), exp_negative(hn::Neg(hn::Abs(x))));
  return hn::Div(hn::IfNegativeThenElse(x, small, splat(1)), hn::Add(small, splat(1)));
}

HWY_INLINE Vector tanh(Vector x) {
  const Vector size = hn::Abs(x);
  const Vector small = exp_negative(hn::Mul(size, splat(-2)));
  const Vector far = hn::Div(hn::Sub(splat(1), small), hn::Add(splat(1), small));
  // Near zero that difference cancels, and the Taylor series takes over.
  const Vector near = hn::Mul(size, polynomial(hn::Mul(x, x), 1.0F, -1.0F / 3, 2.0F / 15, -17.0F / 315, 62.0F / 2835));
  return hn::CopySignToAbs(hn::IfThenElse(hn::Lt(size, splat(0.25F)), near, far), x);
}

HWY_INLINE Vector relu(Vector x) { return at_least(hn::Zero(kFloats), x); }

/// x * Phi(x) = max(x, 0) - |x| * Phi(-|x|), which needs no division and no erf.
HWY_INLINE Vector gelu(Vector x) {
  // Past 6 the correction is under 1e-8.
  const Vector size = hn::Min(splat(6), hn::Abs(x));
  // The minimax fit of log2(Phi(-t)) on [0, 6], weighted by its effect on the result: within 1e-7, and 4e-8 past 3.5.
  const Vector log_tail = polynomial(size, -1.0F, -1.15115058F, -0.45889613F, -0.0532753989F, 0.00800864492F,
                                     -0.00075163017F, 3.15446341e-05F);
  return hn::NegMulAdd(size, exp2_bounded(log_tail), relu(x));
}

/// (1 + tanh(u)) / 2 is sigmoid(2u).
HWY_INLINE Vector gelu_tanh(Vector x) {
  constexpr float kSlope = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  return hn::Mul(x, sigmoid(hn::Mul(x, polynomial(hn::Mul(x, x), kSlope, kSlope * 0.044715F))));
}

HWY_INLINE Vector silu(Vector x) { return hn::Mul(x, sigmoid(x)); }

HWY_INLINE Vector identity(Vector x) { return x; }

/// Rows that go through an activation: output = activation(input) + residual, which is optional.
struct ActivatedRows {
  const float* input;
  const float* residual;
  float* output;
  int64_t rows;
  int64_t columns;
  int64_t stride;
  int64_t input_stride = stride;
};

template <Vector (*kFunction)(Vector)>
HWY_NOINLINE void activate_rows_with(const ActivatedRows& block) {
  const auto [input, residual, output, rows, columns, stride, input_stride] = block;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t at = 0, left = columns; left > 0; at += kLanes, left -= kLanes) {
      Vector result = kFunction(load(input + row * input_stride + at, left));
      if (residual != nullptr) result = hn::Add(result, load(residual + row * stride + at, left));
      store(result, output + row * stride + at, left);
    }
  }
}

inline void activate_rows(Activation activation, const ActivatedRows& block) {
  switch (activation) {
    case Activation::kNone: return activate_rows_with<identity>(block);
    case Activation::kGelu: return activate_rows_with<gelu>(block);
    case Activation::kGeluTanh: return activate_rows_with<gelu_tanh>(block);
    case Activation::kRelu: return activate_rows_with<relu>(block);
    case Activation::kSilu: return activate_rows_with<silu>(block);
    case Activation::kSigmoid: return activate_rows_with<sigmoid>(block);
    case Activation::kTanh: return activate_rows_with<tanh>(block);
  }
}

inline void activate(Activation activation, const float* input, float* output, int64_t count) {
  activate_rows(activation, {input, nullptr, output, 1, count, count});
}

}  // namespace burnish::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
