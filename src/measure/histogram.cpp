#include "measure/histogram.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

namespace burnish {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
// Of a level that has only what was cut, which would make the divergence infinite.
constexpr double kLeastCount = 1e-4;

// P is the first `kept` bins, with all later numbers moved to the last. Q spreads each level's own numbers evenly over
// those of its bins that P uses. Q is not scaled up to make good what was cut, or cutting everything would cost
// nothing.
double divergence(std::span<const int64_t> counts, size_t kept, size_t levels) {
  const int64_t cut = std::reduce(counts.begin() + kept, counts.end());
  const auto clipped = [&](size_t bin) { return static_cast<double>(counts[bin] + (bin + 1 == kept ? cut : 0)); };
  const size_t width = kept / levels;
  double sum = 0;
  for (size_t first = 0; first < kept; first += width) {
    double own = 0;
    double used = 0;
    for (size_t bin = first; bin < first + width; ++bin) {
      own += static_cast<double>(counts[bin]);
      used += clipped(bin) > 0 ? 1 : 0;
    }
    own = std::max(own, kLeastCount);
    for (size_t bin = first; bin < first + width; ++bin) {
      if (clipped(bin) > 0) sum += clipped(bin) * std::log(clipped(bin) * used / own);
    }
  }
  return sum;
}

}  // namespace

ValueRange finite_range(std::span<const float> numbers) {
  // Separate lanes, so that the compiler may vectorize without reordering.
  constexpr size_t kLanes = 16;
  std::array<float, kLanes> lows;
  std::array<float, kLanes> highs;
  lows.fill(kInfinity);
  highs.fill(-kInfinity);
  const auto note = [&](size_t lane, float number) {
    const float finite = number + 0 * number;  // An infinity becomes NaN, which loses every comparison.
    lows[lane] = finite < lows[lane] ? finite : lows[lane];
    highs[lane] = finite > highs[lane] ? finite : highs[lane];
  };
  for (; numbers.size() >= kLanes; numbers = numbers.subspan(kLanes)) {
    for (size_t lane = 0; lane < kLanes; ++lane) note(lane, numbers[lane]);
  }
  for (const float number : numbers) note(0, number);
  return {std::ranges::min(lows), std::ranges::max(highs)};
}

void Histogram::add(std::span<const float> numbers) {
  const ValueRange range = finite_range(numbers);
  if (range.low > range.high) return;
  range_ = total_ == 0 ? range : ValueRange{std::min(range_.low, range.low), std::max(range_.high, range.high)};
  if (const float largest = std::max(-range.low, range.high); largest > 0) widen_to(std::ilogb(largest) + 1);
  const auto per_width = static_cast<float>(1 / bin_width());
  const std::array<int64_t*, 2> sides = {positive_.data(), negative_.data()};
  int64_t total = 0;
  int64_t zeros = 0;
  for (const float number : numbers) {
    if (!std::isfinite(number)) continue;
    // Without a branch, which half of a Relu's output would mispredict.
    sides[number < 0 ? 1 : 0][static_cast<int>(std::abs(number) * per_width)] += 1;
    zeros += number == 0 ? 1 : 0;
    ++total;
  }
  positive_[0] -= zeros;
  zeros_ += zeros;
  total_ += total;
}

void Histogram::widen_to(int exponent) {
  if (exponent <= exponent_) return;
  const int shift = std::min(exponent - exponent_, std::numeric_limits<int>::digits);
  for (std::vector<int64_t>* side : {&positive_, &negative_}) {
    for (int bin = 1; bin < kBinsPerSign; ++bin) (*side)[bin >> shift] += std::exchange((*side)[bin], 0);
  }
  exponent_ = exponent;
}

double Histogram::bin_width() const { return std::ldexp(1.0 / kBinsPerSign, exponent_); }

ValueRange Histogram::clamped(double low, double high) const {
  const auto inside = [&](double end) { return static_cast<float>(std::clamp<double>(end, range_.low, range_.high)); };
  return {inside(low), inside(high)};
}

ValueRange Histogram::range_without_tails(double tail) const {
  // How far the range reaches in the direction of `near`, in bins.
  const auto reach = [&](const std::vector<int64_t>& near, const std::vector<int64_t>& far) {
    auto spare = static_cast<int64_t>(tail * static_cast<double>(total_));
    for (int bin = kBinsPerSign - 1; bin >= 0; --bin) {
      if ((spare -= near[bin]) < 0) return bin + 1;
    }
    if ((spare -= zeros_) < 0) return 0;
    int bin = 0;
    while (bin < kBinsPerSign && (spare -= far[bin]) >= 0) ++bin;
    return -bin;
  };
  return clamped(-reach(negative_, positive_) * bin_width(), reach(positive_, negative_) * bin_width());
}

ValueRange Histogram::range_of_least_divergence() const {
  std::vector<int64_t> counts(kBinsPerSign);
  std::ranges::transform(positive_, negative_, counts.begin(), std::plus());
  const size_t levels = range_.low < 0 && range_.high > 0 ? 128 : 256;
  size_t best = counts.size();
  double least = kInfinity;
  // Every level has the same number of bins, and at least two: with one, rounding would seem to lose nothing.
  for (size_t kept = counts.size(); kept >= 2 * levels; kept -= levels) {
    const double found = divergence(counts, kept, levels);
    if (found >= least) continue;
    least = found;
    best = kept;
  }
  const double limit = static_cast<double>(best) * bin_width();
  return clamped(-limit, limit);
}

}  // namespace burnish
