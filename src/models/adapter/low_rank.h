#pragma once

// LoRA's and DoRA's formulas, as lazy float32 constants. A weight of more axes is the matrix with its first as rows.
#include "ir/constant.h"

namespace burnish::models {

/// weight + scale * left . right
ConstantPtr plus_product(const ConstantPtr& weight, const ConstantPtr& left, const ConstantPtr& right, float scale);

/// The weight with each row, or each column, scaled to the length that `lengths` has for it.
ConstantPtr with_lengths(const ConstantPtr& weight, const ConstantPtr& lengths, bool of_columns);

}  // namespace burnish::models
