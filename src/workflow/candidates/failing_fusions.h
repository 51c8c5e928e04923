#pragma once

// Finding the fused operators that a device fails on.
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "runtime/runner.h"
#include "workflow/reports/stored_probes.h"

namespace burnish {

struct DeviceFault {
  std::string message;
  /// The file ran, and its answers were far off.
  bool is_wrong_answer = false;
};

/// Makes the calls, since many kernels look at their operands only then. Rounding alone does not make an answer far
/// off.
std::optional<DeviceFault> find_fault(const Runner& runner, std::span<const AnsweredProbe> calls, bool is_lossy);

/// Writes the file with those operators decomposed, and tries it.
using Retry = FunctionRef<std::optional<DeviceFault>(const std::vector<std::string>& decomposed)>;

/// Whether decomposing some of the `fused` operators cures the fault. If so, the last retry was with as few as will do.
bool cure_by_decomposing(DeviceFault fault, std::vector<std::string> fused, Retry retry);

}  // namespace burnish
