// What a convolution does with its sums.
#if defined(BURNISH_SIMD_EPILOGUE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_SIMD_EPILOGUE_INL_H
#undef BURNISH_SIMD_EPILOGUE_INL_H
#else
#define BURNISH_SIMD_EPILOGUE_INL_H
#endif

#include "runtime/cpu/image/routines.h"
#include "runtime/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::HWY_NAMESPACE::image {

HWY_INLINE Vector activated(const Epilogue& epilogue, Vector x) {
  switch (epilogue.function) {
    using enum Epilogue::Function;
    case kNone: break;
    case kRelu: return at_least(splat(0), x);
    case kClip: return at_most(splat(epilogue.high), at_least(splat(epilogue.low), x));
    case kLeakyRelu: return hn::IfNegativeThenElse(x, hn::Mul(x, splat(epilogue.slope)), x);
    case kHardSwish:
      return hn::Mul(x, at_most(splat(1), at_least(splat(0), hn::MulAdd(x, splat(1.0F / 6), splat(0.5F)))));
    case kGelu: return gelu(x);
    case kGeluTanh: return gelu_tanh(x);
    case kSilu: return silu(x);
    case kSigmoid: return sigmoid(x);
    case kTanh: return tanh(x);
  }
  return x;
}

/// Whether sums can go straight from registers to the output: in whole vectors, and through at most a last Relu.
HWY_INLINE bool is_plain(const Destination& to) {
  const auto function = to.epilogue.function;
  return to.columns % kLanes == 0 && (function == Epilogue::Function::kNone ||
                                      (function == Epilogue::Function::kRelu && !to.epilogue.residual_last));
}

/// Any epilogue, on sums that are [rows, kPanelWidth]. With `resume`, the output takes the place of the bias.
inline HWY_NOINLINE void finish_rows(const float* sums, int64_t rows, const int64_t* offsets, const Destination& to,
                                     bool resume) {
  const auto [output, bias, residual, columns, epilogue] = to;
  for (int64_t row = 0; row < rows; ++row, sums += kPanelWidth) {
    const int64_t offset = offsets[row];
    const float* const start = resume ? output + offset : bias;
    for (int64_t at = 0, left = columns; left > 0; at += kLanes, left -= kLanes) {
      Vector x = load(sums + at);
      if (start != nullptr) x = hn::Add(x, load(start + at, left));
      const Vector extra = residual != nullptr ? load(residual + offset + at, left) : splat(0);
      x = activated(epilogue, epilogue.residual_last ? x : hn::Add(x, extra));
      store(epilogue.residual_last ? hn::Add(x, extra) : x, output + offset + at, left);
    }
  }
}

}  // namespace burnish::cpu::HWY_NAMESPACE::image
HWY_AFTER_NAMESPACE();

#endif
