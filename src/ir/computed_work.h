#pragma once

#include <mutex>

#include "ir/constant.h"

namespace burnish {

/// The formula of a computed constant, and its result for as long as windows of it are being read.
struct recipe::Computed::Work {
  std::vector<ConstantPtr> sources;
  Constant::Formula formula;
  std::mutex mutex;
  Tensor held;
};

}  // namespace burnish
