#pragma once

// The way that attention's scores take, from the product of queries and keys to the product with the values.
#include <cstdint>
#include <vector>

#include "ir/rewriter.h"

namespace burnish::raising {

/// Something done to the scores before the Softmax.
struct ScoreStep {
  enum class Kind : uint8_t { kScale, kAdd, kSubtract, kReplaceIf, kReplaceUnless };

  Kind kind;
  /// The shape that the operands are broadcast against.
  Shape scores;
  double factor = 1;
  /// The bias or the condition.
  ValueId operand = ValueId::kNone;
  ValueId fill = ValueId::kNone;
};

struct ScorePath {
  const Node* product = nullptr;
  /// In the order in which they are done.
  std::vector<ScoreStep> steps;
  /// Every shape that the scores have on the way.
  std::vector<Shape> shapes;
  /// Whether weights that are NaN become zero.
  bool guarded = false;
};

/// The Softmax that gives the left operand of a MatMul, if another MatMul comes shortly before that. Else null.
const Node* softmax_before(const Rewriter& b, const Node& mixing);

/// Fails, with the reason, where the way has a step that Attention lacks.
ScorePath trace_scores(const Rewriter& b, const Node& mixing, const Node& softmax);

}  // namespace burnish::raising
