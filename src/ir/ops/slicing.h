#pragma once

// How Slice and Pad read their operands, once their shape rules have accepted them.
#include <array>
#include <span>

#include "base/tensor.h"
#include "ir/attributes.h"

namespace burnish::ops {

/// The indices that a Slice takes from one axis.
struct AxisSlice {
  int64_t first;
  int64_t step;  // 1 where fewer than two are taken.
  int64_t count;
};

/// For each axis of the data.
std::array<AxisSlice, kMaxRank> slices_of(std::span<const TensorView> inputs);

enum class PadMode : uint8_t { kConstant, kReflect, kEdge, kWrap };
PadMode pad_mode(const Attributes& attributes);

/// What a Pad does to one axis: it keeps the indices [first, end), and puts index `i` at `i + before`.
struct AxisPad {
  int64_t before;
  int64_t first;
  int64_t end;

  /// The index in the input that an index in the output copies, or -1 for the constant.
  int64_t source_of(int64_t index, PadMode mode) const;
};

/// For each axis of the data.
std::array<AxisPad, kMaxRank> pads_of(std::span<const TensorView> inputs);

}  // namespace burnish::ops
