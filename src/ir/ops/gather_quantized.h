#pragma once

// GatherQuantized(table, indices, scales?, factors [width]?) gives fp32 rows of `width` elements from a table that is
// stored as a QuantizedLinear's weight, with the usual zero point. It undoes that operator's `rotation` and factors, so
// an embedding and the output layer that is tied to it can share all their constants.
#include <span>

#include "ir/operator.h"

namespace burnish::ops {

enum GatherQuantizedInput : uint8_t { kGatherTable, kGatherIndices, kGatherScales, kGatherFactors };

/// How such a table stores a row.
struct StoredRow {
  StoredRow(const Attributes& attributes, const TensorType& table);

  /// Writes `depth` elements, of which the first `width` are the row's. Scales and factors are null where absent.
  void restore(const std::byte* stored, const float* scales, const float* factors, float* elements) const;

  DType dtype;
  int64_t bits, depth, block, rotation, width;
};

/// Whether a node gives the rows of its first input that its second names.
bool looks_up_rows(const Node& node);

/// From the table's dequantized rows, the operator's result, in plain operators.
ValueId restored_rows(Builder& b, const Attributes& attributes, ValueId rows, ValueId factors);

}  // namespace burnish::ops
