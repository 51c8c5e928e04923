#pragma once

#include <functional>
#include <vector>

#include "ir/constant.h"

namespace burnish {

/// Does what `Constant::read` does. It may be called from several threads at once.
using WindowFormula = std::function<void(const Constant::Window& window, std::byte* target, int64_t stride)>;

/// A computed constant that is never held whole, so it suits weights of any size. `sources` are those that the formula
/// reads, and are released with it.
ConstantPtr piecewise(DType dtype, const Extents& shape, std::vector<ConstantPtr> sources, WindowFormula formula);

}  // namespace burnish
