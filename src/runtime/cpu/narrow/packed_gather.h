#pragma once

#include <memory>

#include "ir/ops/gather_quantized.h"
#include "runtime/kernel.h"

namespace burnish::cpu {

/// GatherQuantized on a table of `rows` rows that lies in panels, as do its scales.
std::unique_ptr<Kernel> make_packed_gather(const ops::StoredRow& row, int64_t rows);

}  // namespace burnish::cpu
