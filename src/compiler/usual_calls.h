#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/graph.h"

namespace burnish {

/// What nearly every call of a model from an ONNX file does, though the file cannot be trusted to promise it.
struct UsualCall {
  struct Axis {
    size_t input;
    int axis;
  };
  struct Bound {
    Axis axis;
    int64_t max;
  };

  /// Axes that share a name have one size.
  std::vector<std::pair<Axis, Axis>> equal;
  /// An axis is no longer than a table that is cut to its length, as positions are.
  std::vector<Bound> bounds;
  /// Inputs that have presets are left out.
  std::vector<size_t> omitted;

  /// `inputs` are in the graph's order and fit its signature. One that was left out is absent.
  bool describes(std::span<const TensorView> inputs) const;
};

struct SpecializedGraph {
  /// It has the same inputs and outputs, and gives the same results for the calls that `call` describes.
  Graph graph;
  UsualCall call;
};

SpecializedGraph specialize_for_usual_calls(const Graph& graph);

}  // namespace burnish
