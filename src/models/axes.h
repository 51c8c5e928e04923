#pragma once

// Optimum's names for the axes of text.
#include "ir/type.h"

namespace burnish::models {

constexpr const char* kBatchAxis = "batch_size";
constexpr const char* kSequenceAxis = "sequence_length";
constexpr const char* kPastAxis = "past_sequence_length";

inline TensorType token_integers() {
  return {DType::kInt64, Shape{Dim::symbol(kBatchAxis), Dim::symbol(kSequenceAxis)}};
}

}  // namespace burnish::models
