// Stockham's FFT, which needs no reordering, with a transform in each lane.
#include "workflow/media/power_spectra.h"

#include <array>
#include <cmath>
#include <numbers>

namespace burnish {
namespace {

using Complex = PowerSpectra::Complex;

Complex operator+(Complex a, Complex b) { return {a.real + b.real, a.imaginary + b.imaginary}; }
Complex operator-(Complex a, Complex b) { return {a.real - b.real, a.imaginary - b.imaginary}; }
Complex operator*(Complex a, Lanes factor) { return {a.real * factor, a.imaginary * factor}; }
Complex operator*(Complex a, Complex b) {
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}
Complex times_i(Complex a) { return {-a.imaginary, a.real}; }
Complex conjugate(Complex a) { return {a.real, -a.imaginary}; }
Lanes power(Complex a) { return a.real * a.real + a.imaginary * a.imaginary; }

// The transform of a few points. `first` and `second` are the first two powers of their root of unity.
template <size_t Radix>
std::array<Complex, Radix> butterfly(const Complex* x, int64_t gap, const Complex& first, const Complex& second) {
  if constexpr (Radix == 2) {
    return {x[0] + x[gap], x[0] - x[gap]};
  } else if constexpr (Radix == 3) {
    const Complex sum = x[gap] + x[2 * gap];
    const Complex even = x[0] + sum * first.real;
    const Complex odd = times_i(x[gap] - x[2 * gap]) * first.imaginary;
    return {x[0] + sum, even + odd, even - odd};
  } else if constexpr (Radix == 4) {
    const Complex sums[] = {x[0] + x[2 * gap], x[gap] + x[3 * gap]};
    const Complex even = x[0] - x[2 * gap];
    const Complex odd = times_i(x[3 * gap] - x[gap]);
    return {sums[0] + sums[1], even + odd, sums[0] - sums[1], even - odd};
  } else {
    const Complex sums[] = {x[gap] + x[4 * gap], x[2 * gap] + x[3 * gap]};
    const Complex turns[] = {times_i(x[gap] - x[4 * gap]), times_i(x[2 * gap] - x[3 * gap])};
    const Complex even[] = {x[0] + sums[0] * first.real + sums[1] * second.real,
                            x[0] + sums[0] * second.real + sums[1] * first.real};
    const Complex odd[] = {turns[0] * first.imaginary + turns[1] * second.imaginary,
                           turns[0] * second.imaginary - turns[1] * first.imaginary};
    return {x[0] + sums[0] + sums[1], even[0] + odd[0], even[1] + odd[1], even[1] - odd[1], even[0] - odd[0]};
  }
}

}  // namespace

bool PowerSpectra::takes(int64_t length) {
  for (const int64_t prime : {2, 3, 5}) {
    while (length > 1 && length % prime == 0) length /= prime;
  }
  return length == 1;
}

PowerSpectra::PowerSpectra(std::span<const float> taper)
    : taper_(taper), roots_(taper.size()), signal_(taper.size()), spare_(taper.size()) {
  for (size_t index = 0; index < roots_.size(); ++index) {
    const double angle = -2 * std::numbers::pi * static_cast<double>(index) / static_cast<double>(roots_.size());
    roots_[index] = {Lanes{} + static_cast<float>(std::cos(angle)), Lanes{} + static_cast<float>(std::sin(angle))};
  }
}

// The signal is `stride` interleaved ones. Splits each into `Radix` shorter ones, for as long as that divides them.
template <int64_t Radix>
void PowerSpectra::split(int64_t& stride) {
  const int64_t length = std::ssize(roots_);
  const int64_t gap = length / Radix;
  for (; length / stride % Radix == 0; stride *= Radix) {
    const Complex first = roots_[gap];
    const Complex second = roots_[2 * gap % length];
    for (int64_t start = 0; start < gap; start += stride) {
      for (int64_t each = 0; each < stride; ++each) {
        const auto points = butterfly<Radix>(&signal_[start + each], gap, first, second);
        Complex* results = &spare_[Radix * start + each];
        results[0] = points[0];
#pragma GCC unroll 4
        for (int64_t k = 1; k < Radix; ++k) results[k * stride] = points[k] * roots_[k * start];
      }
    }
    signal_.swap(spare_);
  }
}

std::span<const Complex> PowerSpectra::of(const float* samples, int64_t hop) {
  const int64_t length = std::ssize(roots_);
  for (int64_t index = 0; index < length; ++index) {
    const float* x = samples + index;
    signal_[index] = Complex{{x[0], x[hop], x[2 * hop], x[3 * hop]}, {x[4 * hop], x[5 * hop], x[6 * hop], x[7 * hop]}} *
                     (Lanes{} + taper_[index]);
  }
  int64_t stride = 1;
  split<4>(stride);
  split<2>(stride);
  split<3>(stride);
  split<5>(stride);
  // A real frame's transform is its own mirror image, which tells the two in a lane apart.
  const int64_t frequencies = length / 2 + 1;
  for (int64_t k = 0; k < frequencies; ++k) {
    const Complex mirrored = conjugate(signal_[k == 0 ? 0 : length - k]);
    spare_[k] = {power(signal_[k] + mirrored) / 4, power(signal_[k] - mirrored) / 4};
  }
  return std::span(spare_).first(frequencies);
}

}  // namespace burnish
