#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "passes/precision/value_range.h"

namespace burnish {

/// Counts the finite numbers that it is shown, in a fixed number of equal bins from -limit to limit. The limit is the
/// least power of two above every magnitude so far. Doubling it merges whole bins, so the order of the numbers does not
/// matter.
class Histogram {
 public:
  static constexpr int kBinsPerSign = 4096;

  void add(std::span<const float> numbers);

  /// The least and the greatest. Like the other ranges, it is zero to zero when there were no numbers.
  ValueRange whole_range() const { return range_; }
  /// The fewest bins that leave out at most `tail` of the numbers at each end.
  ValueRange range_without_tails(double tail) const;
  /// Cut at the magnitude where rounding to 8 bits changes the distribution of magnitudes least, by KL divergence.
  ValueRange range_of_least_divergence() const;

 private:
  void widen_to(int exponent);
  double bin_width() const;
  /// No wider than the whole range.
  ValueRange clamped(double low, double high) const;

  ValueRange range_;
  int64_t total_ = 0;
  /// Apart from the bins, since any range holds zero exactly.
  int64_t zeros_ = 0;
  /// Of the limit. A model's smaller numbers are all in the first bins.
  int exponent_ = -100;
  /// By magnitude.
  std::vector<int64_t> positive_ = std::vector<int64_t>(kBinsPerSign);
  std::vector<int64_t> negative_ = std::vector<int64_t>(kBinsPerSign);
};

/// The least and the greatest finite number. `low` is above `high` when there is none.
ValueRange finite_range(std::span<const float> numbers);

}  // namespace burnish
