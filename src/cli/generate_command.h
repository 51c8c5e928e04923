#pragma once

#include <string>

#include "cli/arguments.h"

namespace burnish {

/// Gives what is left to print. With `has_console` it may read a prompt or a conversation from standard input, and it
/// prints text as that is written.
std::string run_generate(Host& host, const Request& request, Progress& progress, bool has_console);

}  // namespace burnish
