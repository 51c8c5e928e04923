#pragma once

#include "ir/constant.h"

namespace burnish {

/// `count` indices from `first` on, along axis 0, or axis 1 of a matrix. Rows of stored elements are a view of them.
ConstantPtr sliced(ConstantPtr source, int64_t axis, int64_t first, int64_t count);

}  // namespace burnish
