#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/operator.h"
#include "runtime/kernel.h"

namespace burnish {

/// A block scheduled and given memory once, for all shapes. A call evaluates the few distinct `sizes`, and asks an
/// operator's shape rule only where a shape depends on data or is not proved to fit.
struct Plan {
  /// An index into `sizes`, or kLate for a size that only a step's rule gives.
  using SizeId = int32_t;
  static constexpr SizeId kLate = -1;

  /// Numbers a call's values: kAbsent, then the inputs, then the steps' results. Constant n is ~n.
  using Slot = int32_t;
  static constexpr Slot kAbsent = 0;

  /// A named size, and the axis of an input that gives it.
  struct Symbol {
    static constexpr int kKeptRows = -1;  ///< In place of an input: the count from the call's padding guard.

    std::string name;
    int input;
    int axis;
  };

  /// Where a result's elements are, in row-major order.
  struct Place {
    enum class Space : uint8_t {
      kView,     ///< In the step's first input.
      kArena,    ///< In a buffer that is sized before the first step.
      kGrowing,  ///< In a buffer that grows when a step needs more.
      kOutput,
    };

    Space space = Space::kView;
    /// Of the buffer or output.
    int32_t index = 0;
  };

  struct Result {
    Slot slot;
    DType dtype;
    /// Absent when the rank is not known.
    std::optional<std::vector<SizeId>> shape;
    Place place;
  };

  struct Subplan {
    std::unique_ptr<const Plan> plan;
    /// Its inputs after the block's own.
    std::vector<Slot> captured;
  };

  struct Step {
    enum class Mode : uint8_t {
      kProved,     ///< The results' shapes follow from `sizes`.
      kChecked,    ///< The shape rule gives them.
      kBlocks,     ///< The operator runs the `blocks`.
      kEvaluated,  ///< A large operator that can be decomposed only for real shapes.
    };

    Mode mode;
    /// Without its blocks.
    Node node;
    /// What a profile calls it.
    std::string label;
    /// Null for a view, and in the last two modes.
    std::unique_ptr<const Kernel> kernel;
    std::vector<Slot> inputs;
    std::vector<Result> results;
    std::vector<Subplan> blocks;
    Types result_types;
  };

  struct Output {
    Slot slot;
    /// Whether its memory is an input's, a constant's or an earlier output's.
    bool copied;
  };

  /// What a subgraph's own inputs were planned as.
  Types arguments;
  std::vector<Symbol> symbols;
  std::vector<Dim> sizes;
  std::vector<Tensor> constants;
  /// Only in a plan with lazy weights, whose `constants` then have no elements: where each comes from.
  std::vector<ConstantPtr> weights;
  /// The bytes of each buffer of the arena. Values whose lives do not overlap share one.
  std::vector<SizeId> buffers;
  int32_t growing_buffers = 0;
  int32_t slots = 0;
  std::vector<Output> outputs;
  std::vector<Step> steps;
  int64_t scratch_bytes = 0;
};

}  // namespace burnish
