#pragma once

#include <cstdint>
#include <optional>

#include "passes/raise.h"
#include "targets/target.h"

namespace burnish {

/// The ways to write a graph. Only one from an ONNX file is simplified.
enum class Form : uint8_t { kPlainOnnx, kSimplifiedOnnx, kFusedOnnx, kEngine };

/// Gives a graph in each form, and does once what they have in common.
class Forms {
 public:
  /// `graph` must outlive this.
  Forms(const Graph& graph, Target target) : graph_(graph), target_(std::move(target)) {}

  /// Ready for that form's writer.
  Graph of(Form form);

 private:
  const Graph& simplified();
  const Graph& raised();

  const Graph& graph_;
  Target target_;
  std::optional<Graph> simplified_;
  std::optional<Graph> raised_;
};

/// A graph from an ONNX file as the engine runs its usual calls, in which axes of one name are of one size.
Graph raised_for_usual_calls(const Graph& graph, RaiseReport* report = nullptr);

/// Those of subgraphs too.
int64_t node_count(const Graph& graph);

}  // namespace burnish
