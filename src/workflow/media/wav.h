#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace burnish {

struct Sound {
  /// One channel, with full scale at 1.
  std::vector<float> samples;
  int64_t rate = 0;
};

/// The average of the channels of a WAV file of integers or floats. Absent for a compressed one, and for any other
/// kind of file. Fails when it is damaged.
std::optional<Sound> decode_wav(std::span<const std::byte> file);

}  // namespace burnish
