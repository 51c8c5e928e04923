#pragma once

#include <cstdint>
#include <cstring>

namespace burnish {

/// The vector that every supported CPU has. It serves work too small to need a wider one, as on signals and logits.
using Lanes = float __attribute__((vector_size(16)));
constexpr int64_t kLanes = sizeof(Lanes) / sizeof(float);

inline Lanes load_lanes(const float* values) {
  Lanes lanes;
  std::memcpy(&lanes, values, sizeof(lanes));
  return lanes;
}

}  // namespace burnish
