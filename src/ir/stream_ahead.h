#pragma once

#include "ir/constant.h"

namespace burnish {

/// As `Constant::stream`, for a sink that takes long, such as a file: another thread computes the next piece meanwhile.
void stream_ahead(const Constant& constant, FunctionRef<void(const TensorView& piece)> sink);

}  // namespace burnish
