#pragma once

#include <cstdint>
#include <cstring>

namespace burnish {

/// The vector that every supported CPU has. Signals are too small a part of the work to need a wider one.
using Lanes = float __attribute__((vector_size(16)));
constexpr int64_t kLanes = sizeof(Lanes) / sizeof(float);

inline Lanes load_lanes(const float* values) {
  Lanes lanes;
  std::memcpy(&lanes, values, sizeof(lanes));
  return lanes;
}

}  // namespace burnish
