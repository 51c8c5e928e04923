// Long lines are folded by halves, so that the error of a sum grows with the logarithm of its length.
#include "runtime/cpu/reductions.h"

#include <algorithm>
#include <cmath>

#include "runtime/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/simd/reductions.cpp"
#include <hwy/foreach_target.h>

#include "runtime/cpu/simd/functions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::HWY_NAMESPACE {
namespace {

using enum Fold;

// The most terms that are added one after another.
constexpr int64_t kRun = 32;
constexpr int kChains = 4;

template <Fold kFold>
HWY_INLINE Vector neutral() {
  return splat(kFold == kMaximum ? -kInfinity : kFold == kMinimum ? kInfinity : 0);
}

template <Fold kFold>
HWY_INLINE Vector merged(Vector a, Vector b) {
  return kFold == kMaximum ? larger(a, b) : kFold == kMinimum ? smaller(a, b) : hn::Add(a, b);
}

template <Fold kFold>
HWY_INLINE Vector with_element(Vector total, Vector x) {
  return kFold == kSumOfSquares ? hn::MulAdd(x, x, total) : merged<kFold>(total, x);
}

HWY_INLINE Vector load_or(Vector filler, const float* from, int64_t left) {
  return left >= kLanes ? load(from) : hn::LoadNOr(filler, kFloats, from, left);
}

template <Fold kFold>
Vector fold_into_lanes(const float* line, int64_t length) {
  constexpr int64_t kStep = kChains * kLanes;
  if (length > kRun * kStep) {
    const int64_t half = length / (2 * kStep) * kStep;
    return merged<kFold>(fold_into_lanes<kFold>(line, half), fold_into_lanes<kFold>(line + half, length - half));
  }
  Vector totals[kChains] = {neutral<kFold>(), neutral<kFold>(), neutral<kFold>(), neutral<kFold>()};
  int64_t at = 0;
  for (; at + kStep <= length; at += kStep) {
    BURNISH_UNROLL for (int v = 0; v < kChains; ++v) totals[v] =
        with_element<kFold>(totals[v], load(line + at + v * kLanes));
  }
  for (; at < length; at += kLanes) {
    totals[0] = with_element<kFold>(totals[0], load_or(neutral<kFold>(), line + at, length - at));
  }
  return merged<kFold>(merged<kFold>(totals[0], totals[1]), merged<kFold>(totals[2], totals[3]));
}

template <Fold kFold>
float fold_along(const float* line, int64_t length) {
  const Vector lanes = fold_into_lanes<kFold>(line, length);
  if (kFold == kSum || kFold == kSumOfSquares) return hn::ReduceSum(kFloats, lanes);
  if (!hn::AllFalse(kFloats, hn::IsNaN(lanes))) return std::numeric_limits<float>::quiet_NaN();
  return kFold == kMaximum ? hn::ReduceMax(kFloats, lanes) : hn::ReduceMin(kFloats, lanes);
}

/// One number for each of the lines that lie side by side.
struct Across {
  HWY_ALIGN float values[kMostLinesAcross];
};

template <Fold kFold>
void fold_across(const float* input, int64_t count, int64_t length, int64_t stride, float* totals) {
  if (length > kRun) {
    Across rest;
    fold_across<kFold>(input, count, length / 2, stride, totals);
    fold_across<kFold>(input + length / 2 * stride, count, length - length / 2, stride, rest.values);
    for (int64_t at = 0; at < count; at += kLanes)
      store(merged<kFold>(load(totals + at), load(rest.values + at)), totals + at);
    return;
  }
  for (int64_t at = 0; at < count; at += kLanes) store(neutral<kFold>(), totals + at);
  for (int64_t i = 0; i < length; ++i, input += stride) {
    for (int64_t at = 0; at < count; at += kLanes) {
      store(with_element<kFold>(load(totals + at), load(input + at, count - at)), totals + at);
    }
  }
}

template <Fold kFold>
void reduce_with(const Lines& lines) {
  const auto [input, output, count, length, stride] = lines;
  if (stride == 1) {
    for (int64_t line = 0; line < count; ++line) output[line] = fold_along<kFold>(input + line * length, length);
    return;
  }
  Across totals;
  fold_across<kFold>(input, count, length, stride, totals.values);
  std::copy_n(totals.values, count, output);
}

void reduce(Fold fold, const Lines& lines) {
  switch (fold) {
    case kSum: return reduce_with<kSum>(lines);
    case kSumOfSquares: return reduce_with<kSumOfSquares>(lines);
    case kMaximum: return reduce_with<kMaximum>(lines);
    case kMinimum: return reduce_with<kMinimum>(lines);
  }
}

// Of the total of a line of exponentials, whose largest is 1. Where the others are small, the total has lost their
// digits.
float log_of_total(float total, const float* exponentials, int64_t length, int64_t stride) {
  constexpr float kDominated = 1.125F;
  if (!(total < kDominated)) return std::log(total);
  double others = 0;
  for (int64_t at = 0; at < length * stride; at += stride) others += exponentials[at] < 0.5F ? exponentials[at] : 0;
  return static_cast<float>(std::log1p(others));
}

void softmax_along(bool logarithmic, const float* input, float* output, int64_t length) {
  const Vector largest = splat(fold_along<kMaximum>(input, length));
  for (int64_t at = 0; at < length; at += kLanes) {
    store(exponential(hn::Sub(load_or(largest, input + at, length - at), largest)), output + at, length - at);
  }
  const float total = fold_along<kSum>(output, length);
  const Vector term = splat(logarithmic ? log_of_total(total, output, length, 1) : 1 / total);
  for (int64_t at = 0; at < length; at += kLanes) {
    const int64_t left = length - at;
    store(
        logarithmic ? hn::Sub(hn::Sub(load(input + at, left), largest), term) : hn::Mul(load(output + at, left), term),
        output + at, left);
  }
}

void softmax_across(bool logarithmic, const Lines& lines) {
  const auto [input, output, count, length, stride] = lines;
  Across largest;
  fold_across<kMaximum>(input, count, length, stride, largest.values);
  for (int64_t row = 0; row < length * stride; row += stride) {
    for (int64_t at = 0; at < count; at += kLanes) {
      store(exponential(hn::Sub(load(input + row + at, count - at), load(largest.values + at))), output + row + at,
            count - at);
    }
  }
  Across terms;
  fold_across<kSum>(output, count, length, stride, terms.values);
  if (logarithmic) {
    for (int64_t at = 0; at < count; ++at)
      terms.values[at] = log_of_total(terms.values[at], output + at, length, stride);
  } else {
    for (int64_t at = 0; at < count; at += kLanes) store(hn::Div(splat(1), load(terms.values + at)), terms.values + at);
  }
  for (int64_t row = 0; row < length * stride; row += stride) {
    for (int64_t at = 0; at < count; at += kLanes) {
      const int64_t left = count - at;
      const Vector term = load(terms.values + at);
      store(logarithmic ? hn::Sub(hn::Sub(load(input + row + at, left), load(largest.values + at)), term)
                        : hn::Mul(load(output + row + at, left), term),
            output + row + at, left);
    }
  }
}

void softmax(bool logarithmic, const Lines& lines) {
  if (lines.stride != 1) return softmax_across(logarithmic, lines);
  for (int64_t start = 0; start < lines.count * lines.length; start += lines.length) {
    softmax_along(logarithmic, lines.input + start, lines.output + start, lines.length);
  }
}

constexpr ReductionRoutines kReductionRoutines = {reduce, softmax};

}  // namespace
}  // namespace burnish::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish::cpu {

const ReductionRoutines& reduction_routines_for(Isa isa) { return BURNISH_FOR_ISA(isa, kReductionRoutines); }

}  // namespace burnish::cpu
#endif
