#pragma once

#include <string_view>
#include <vector>

#include "ir/attributes.h"
#include "ir/type.h"

namespace burnish {

/// The uses of one fused operator that a provider computes correctly, and no slower than its parts.
struct Capability {
  /// Of an integer or real attribute, ends included.
  struct Limit {
    std::string_view attribute;
    double min;
    double max;
  };

  std::string_view domain;
  std::string_view op;
  /// The element types and ranks of its first input.
  std::vector<DType> dtypes;
  int64_t min_rank = 1;
  int64_t max_rank = kMaxRank;
  std::vector<Limit> limits;
};

/// One of ONNX Runtime's providers.
struct Target {
  std::string_view name;
  std::vector<Capability> capabilities;

  /// The row that allows this exact use of `op`, or null.
  const Capability* find(std::string_view op, const TensorType& first_input, const Attributes& attributes) const;
};

/// Fails, listing the targets, when there is no such one.
const Target& find_target(std::string_view name);

}  // namespace burnish
