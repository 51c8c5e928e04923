#pragma once

#include <mutex>

#include "ir/piecewise.h"

namespace burnish {

/// The formula of a computed constant, and its result for as long as windows of it are being read.
struct recipe::Computed::Work {
  std::vector<ConstantPtr> sources;
  Constant::Formula formula;
  /// In place of `formula`, for a constant that is never held.
  WindowFormula window_formula;
  std::mutex mutex;
  Tensor held;
};

/// Null unless the constant can only be computed whole.
inline recipe::Computed::Work* whole_work(const Constant& constant) {
  const auto* computed = std::get_if<recipe::Computed>(&constant.recipe());
  return computed != nullptr && !computed->work->window_formula ? computed->work.get() : nullptr;
}

}  // namespace burnish
