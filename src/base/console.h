#pragma once

// The standard streams, as a person at a terminal or a pipe uses them.
#include <cstdio>
#include <optional>
#include <string>
#include <string_view>

namespace burnish {

bool is_terminal(std::FILE* stream);

/// Writes at once. False, with `errno` set, when it could not.
bool print(std::FILE* stream, std::string_view words);

/// The next line of standard input, without its end. Absent when there is no more. An interrupt ends the wait.
std::optional<std::string> read_line();

}  // namespace burnish
