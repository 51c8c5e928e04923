#pragma once

#include <memory>
#include <vector>

#include "workflow/lossy/method.h"

namespace burnish {

/// Of the matmul weights, for a form to count as the precision that was named.
constexpr double kLeastShareOfOrder = 0.8;

/// Those that the options ask for and this CPU suits. Within a runtime, the likeliest to be the best comes first.
std::vector<std::unique_ptr<Method>> methods_for(const Workpiece& work);

}  // namespace burnish
