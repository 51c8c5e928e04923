#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/lanes.h"

namespace burnish {

/// The squared magnitudes of the Fourier transforms of real frames, several at a time.
class PowerSpectra {
 public:
  /// A lane takes one frame as its real part, and another as its imaginary part.
  static constexpr int64_t kFrames = 2 * kLanes;

  struct Complex {
    Lanes real;
    Lanes imaginary;
  };

  /// Whether it is a product of twos, threes and fives.
  static bool takes(int64_t length);

  /// `taper` weighs each frame's samples, and must outlive this.
  explicit PowerSpectra(std::span<const float> taper);

  /// Of the `kFrames` frames that start at `samples`, `hop` apart. For each of `length / 2 + 1` frequencies, `real` has
  /// the first half of the frames and `imaginary` the rest. Valid until the next call.
  std::span<const Complex> of(const float* samples, int64_t hop);

 private:
  template <int64_t Radix>
  void split(int64_t& stride);

  std::span<const float> taper_;
  /// The powers of the root of unity, each in every lane.
  std::vector<Complex> roots_;
  std::vector<Complex> signal_;
  std::vector<Complex> spare_;
};

}  // namespace burnish
