#pragma once

// Choosing from samples the range that 8 bits are to cover, in one pass and in memory of a fixed size.
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "measure/taps.h"
#include "passes/precision/value_range.h"

namespace burnish {

enum class Calibration : uint8_t { kMinMax, kPercentile, kEntropy };

/// Of a name that `--calibration` takes. Fails on any other.
Calibration calibration_named(std::string_view name);
std::string to_string(Calibration calibration);

/// An fp32 value outside subgraphs, as (value - offsets) * factors along its last axis. Either may be empty.
struct Calibrated {
  ValueId value;
  std::vector<float> offsets;
  std::vector<float> factors;
};

/// What kMinMax gives for a value that has just these rows.
ValueRange whole_range_of(const Calibrated& value, std::span<const float> rows);

/// A range for each of `values`. Padding and numbers that are not finite do not count.
std::vector<ValueRange> calibrate(const Graph& graph, std::span<const Calibrated> values, const BatchStream& batches,
                                  Calibration calibration, const TapOptions& options);

}  // namespace burnish
