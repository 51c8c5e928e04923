// A polyphase filter: a sinc under a Kaiser window.
#include "workflow/media/resample.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/arithmetic.h"
#include "base/interrupt.h"
#include "base/lanes.h"

namespace burnish {
namespace {

// By Kaiser's formulas for 96 dB, and a transition from 90% to 100% of the lower rate's limit.
constexpr double kCutoff = 0.95;
constexpr double kKaiserBeta = 9.62;
constexpr double kReach = 62;  // On each side, in samples at the lower rate.
// The usual rates need fewer. Others take the phase just before, which is off by under 1/4096 of a sample.
constexpr int64_t kMostPhases = 4096;
constexpr int64_t kStep = 2 * kLanes;
constexpr int64_t kSamplesBetweenChecks = int64_t{1} << 18;

double bessel_i0(double x) {
  double sum = 1;
  double term = 1;
  for (int k = 1; term > 1e-10 * sum; ++k) {
    term *= x * x / (4.0 * k * k);
    sum += term;
  }
  return sum;
}

// A row of `taps` for each phase. The instant of a row's result lies that phase past its tap `taps / 2 - 1`.
std::vector<float> filter_bank(int64_t phases, int64_t taps, double scale) {
  std::vector<float> bank(phases * taps);
  const double gain = kCutoff * scale / bessel_i0(kKaiserBeta);
  for (int64_t index = 0; index < phases * taps; ++index) {
    const int64_t phase = index / taps;
    const int64_t whole = index % taps - (taps / 2 - 1);
    const double distance =
        (static_cast<double>(whole) - static_cast<double>(phase) / static_cast<double>(phases)) * scale;
    if (std::abs(distance) >= kReach) continue;
    const double angle = std::numbers::pi * kCutoff * distance;
    const double window = bessel_i0(kKaiserBeta * std::sqrt(1 - distance * distance / (kReach * kReach)));
    bank[index] = static_cast<float>(gain * window * (angle == 0 ? 1 : std::sin(angle) / angle));
  }
  return bank;
}

float dot(const float* a, const float* b, int64_t count) {
  Lanes even{};
  Lanes odd{};
  for (int64_t i = 0; i < count; i += kStep) {
    even += load_lanes(a + i) * load_lanes(b + i);
    odd += load_lanes(a + i + kLanes) * load_lanes(b + i + kLanes);
  }
  even += odd;
  return even[0] + even[1] + even[2] + even[3];
}

}  // namespace

std::vector<float> resample(std::span<const float> samples, int64_t from_rate, int64_t to_rate) {
  const int64_t up = to_rate / std::gcd(from_rate, to_rate);
  const int64_t down = from_rate / std::gcd(from_rate, to_rate);
  const double scale = std::min(1.0, static_cast<double>(up) / static_cast<double>(down));
  const int64_t taps = round_up(2 * static_cast<int64_t>(std::ceil(kReach / scale)), kStep);
  const int64_t phases = std::min(up, kMostPhases);
  const std::vector<float> bank = filter_bank(phases, taps, scale);

  const int64_t count = std::ssize(samples);
  std::vector<float> result(ceil_div(count * up, down));
  for (int64_t index = 0; index < std::ssize(result); ++index) {
    if (index % kSamplesBetweenChecks == 0) check_interrupt();
    const int64_t first = index * down / up - (taps / 2 - 1);
    const float* filter = &bank[index * down % up * phases / up * taps];
    if (first >= 0 && first + taps <= count) {
      result[index] = dot(filter, &samples[first], taps);
      continue;
    }
    for (int64_t at = std::max<int64_t>(first, 0); at < std::min(first + taps, count); ++at) {
      result[index] += filter[at - first] * samples[at];
    }
  }
  return result;
}

}  // namespace burnish
