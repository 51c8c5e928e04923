#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace burnish {

/// The same sound at another rate, from the same instant, with silence taken to lie on both sides. Frequencies up to
/// 90% of the lower rate's limit are kept, and those past that limit lose over 90 dB.
std::vector<float> resample(std::span<const float> samples, int64_t from_rate, int64_t to_rate);

}  // namespace burnish
