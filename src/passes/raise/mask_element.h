#pragma once

// What is known about one element of a mask, and how an element-wise operator carries that forward.
#include <array>
#include <optional>
#include <span>

#include "passes/raise/index_form.h"

namespace burnish::raising {

/// The element in each of four cases: whether the key is in the query's future, and whether its `flag` is set.
struct Cases {
  static constexpr size_t kFuture = 1;
  static constexpr size_t kFlagged = 2;

  std::array<double, 4> values;
  /// A boolean [B or 1, K] of the new graph. kNone where the cases do not depend on one.
  ValueId flag = ValueId::kNone;

  /// What the flag tells: `tested` is `number` wherever the flag equals `side`.
  struct Implication {
    ValueId tested = ValueId::kNone;
    bool side = false;
    double number = 0;
  } implication;
};

/// slope * mask + intercept, for a [B or 1, K] of the new graph.
struct MaskLine {
  ValueId mask;
  double slope = 1;
  double intercept = 0;
};

/// Any number of these descriptions may hold at once.
struct Element {
  std::optional<IndexForm> index;
  std::optional<Cases> cases;
  std::optional<MaskLine> line;
  /// The element itself, as [B or 1, K] in the new graph.
  ValueId per_key = ValueId::kNone;

  static Element uniform(double number, DType dtype);
  static Element of_keys(const Builder& b, ValueId per_key);
  /// The truth of `form >= 0`, among scores of these sizes.
  static Element is_not_negative(const IndexForm& form, const Dim& queries, const Dim& keys);

  std::optional<double> number() const;
  bool known() const { return index || cases || per_key != ValueId::kNone; }
};

/// `operands` has an entry for each input of the element-wise `node`.
Element apply_elementwise(Rewriter& b, const Node& node, std::span<const Element> operands, const Dim& queries,
                          const Dim& keys);

}  // namespace burnish::raising
