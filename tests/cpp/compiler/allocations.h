#pragma once

#include <cstdint>

namespace burnish {

/// How many times this process has called `operator new`, which `allocate` does too.
int64_t count_allocations();

}  // namespace burnish
