#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "ir/dim.h"
#include "runtime/kernel.h"

namespace burnish {

/// A graph scheduled and given memory once, for all shapes. A call only evaluates the few distinct `sizes`.
struct Plan {
  /// An index into `sizes`.
  using SizeId = int32_t;

  /// A named size, and the axis of an input that gives it.
  struct Symbol {
    static constexpr int kKeptRows = -1;  ///< In place of an input: the count from the call's padding guard.

    std::string name;
    int input;
    int axis;
  };

  /// Where a value's elements are, in row-major order. Views of one value share a place.
  struct Place {
    enum class Space : uint8_t { kAbsent, kInput, kConstant, kArena, kOutput };

    Space space = Space::kAbsent;
    /// Of the input, constant, buffer or output.
    int32_t index = 0;
  };

  struct Operand {
    DType dtype = DType::kUndefined;
    std::vector<SizeId> shape;
    Place place;
  };

  struct Step {
    std::string label;
    std::unique_ptr<const Kernel> kernel;
    std::vector<Operand> inputs;
    std::vector<Operand> outputs;
  };

  std::vector<Symbol> symbols;
  std::vector<Dim> sizes;
  std::vector<Tensor> constants;
  /// The bytes of each buffer of the arena. Values whose lives do not overlap share one.
  std::vector<SizeId> buffers;
  std::vector<Operand> outputs;
  std::vector<Step> steps;
  int64_t scratch_bytes = 0;
};

}  // namespace burnish
