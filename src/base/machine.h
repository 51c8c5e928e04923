#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace burnish {

/// Such as "Linux x86_64".
std::string platform_name();

/// The bytes that a job may take: what the system has free, within the container's limit and the process's own.
int64_t available_memory();

/// The columns of the terminal that stderr is, if it is one that can redraw a line.
std::optional<int> terminal_width();

/// Makes a write to a closed pipe, or past the limit on a file's size, fail instead of ending the process.
void survive_failed_writes();

}  // namespace burnish
