#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ir/graph.h"

namespace burnish {

/// What nearly every call of a model from an ONNX file does, though the file cannot be trusted to promise it.
struct UsualCall {
  struct Axis {
    size_t input;
    int axis;

    friend bool operator==(const Axis&, const Axis&) = default;
  };
  struct Bound {
    Axis axis;
    int64_t max;
  };

  struct FullMask {
    size_t input;
    Axis past;
    Axis fresh;

    friend bool operator==(const FullMask&, const FullMask&) = default;
  };

  /// Axes that share a name have one size.
  std::vector<std::pair<Axis, Axis>> equal;
  /// An axis is no longer than a table that is cut to its length, as positions are.
  std::vector<Bound> bounds;
  /// Inputs that have presets are left out.
  std::vector<size_t> omitted;
  /// A mask from which GroupQueryAttention counts its keys is all ones, and covers just the past and new positions.
  std::vector<FullMask> full_masks;

  /// `inputs` are in the graph's order and fit its signature. One that was left out is absent.
  bool describes(std::span<const TensorView> inputs) const;
};

struct SpecializedGraph {
  /// It has the same inputs and outputs, and gives the same results for the calls that `call` describes.
  Graph graph;
  UsualCall call;
};

/// The first axis of an input that has this size, if that is a lone name.
std::optional<UsualCall::Axis> input_axis_of(const Graph& graph, const Dim& size);

SpecializedGraph specialize_for_usual_calls(const Graph& graph);

}  // namespace burnish
