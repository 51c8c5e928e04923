#pragma once

#include <cstdint>
#include <vector>

#include "base/arithmetic.h"
#include "base/tensor.h"

namespace burnish {

/// What samples showed of each channel of a Linear's input, which is its last axis.
struct InputMoments {
  /// Those with only finite elements. With none, the rest is zero.
  int64_t rows = 0;
  std::vector<float> mean;
  std::vector<float> mean_square;
  std::vector<float> largest;
  /// Where asked for: the mean product of each two channels of a section, as a square matrix for each section.
  std::vector<Tensor> products;
  /// Two rows, of each channel's least and greatest value. No row is shrunk for these.
  std::vector<float> extremes;
};

/// The channels in each section of an input but its last. Sections keep GPTQ's memory and time in proportion to the
/// weights, and no block or rotation crosses one.
constexpr int64_t section_width(int64_t channels) {
  return round_up(ceil_div(channels, ceil_div(channels, 1024)), 128);
}

}  // namespace burnish
