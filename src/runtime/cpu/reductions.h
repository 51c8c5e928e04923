#pragma once

// Kernels that work along axes of fp32 tensors.
#include <memory>

#include "base/cpu.h"
#include "ir/graph.h"
#include "runtime/kernel.h"

namespace burnish::cpu {

/// How the elements of a line become one.
enum class Fold : uint8_t { kSum, kSumOfSquares, kMaximum, kMinimum };

/// `count` lines of `length` elements. Where `stride` is 1 they follow each other. Else they lie side by side, with
/// their elements `stride` apart, and are at most kMostLinesAcross.
struct Lines {
  const float* input;
  float* output;
  int64_t count;
  int64_t length;
  int64_t stride;
};

constexpr int64_t kMostLinesAcross = 256;

struct ReductionRoutines {
  /// The output has one element for each line.
  void (*reduce)(Fold, const Lines&);
  /// The output is laid out as the input is.
  void (*softmax)(bool logarithmic, const Lines&);
};

const ReductionRoutines& reduction_routines_for(Isa isa);

/// What is done to each folded line.
enum class Finish : uint8_t { kNone, kMean, kRoot };

/// For a node whose inputs are the data and the axes. What folds no elements is left to its reference.
std::unique_ptr<Kernel> make_reduction(Isa isa, const Node& node, Fold fold, Finish finish);
std::unique_ptr<Kernel> make_softmax(Isa isa, int64_t axis, bool logarithmic);

}  // namespace burnish::cpu
