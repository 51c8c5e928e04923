#pragma once

namespace burnish {

/// The numbers that a value is expected to hold, ends included.
struct ValueRange {
  float low = 0;
  float high = 0;
};

}  // namespace burnish
