#pragma once

#include <optional>
#include <string>

#include "runtime/cpu/elementwise.h"

namespace burnish {

/// The program's instructions in the kernels' dialect. They read the stored element of input n as `in_n`, and leave
/// the one to store in `result`. Absent where they need a type that kernels lack.
std::optional<std::string> spell_statements(const cpu::Program& program, std::span<const DType> inputs);

}  // namespace burnish
