#pragma once

#include <span>
#include <string>

#include "workflow/host/host.h"

namespace burnish {

/// The whole command line, without the program's name: prints, and returns the exit code. Never throws.
int run_command_line(Host& host, std::span<const std::string> arguments);

/// The same command as a function: returns its --json document and prints nothing on stdout. Throws Error where the
/// command exits 2, and Interrupted when it is stopped.
std::string call_command(Host& host, std::span<const std::string> arguments);

}  // namespace burnish
