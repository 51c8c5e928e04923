#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace burnish {

/// A text file as UTF-8 with '\n' for every line end, whether it was saved as UTF-8, UTF-16 or Windows-1252.
/// Fails when it is not text.
std::string read_text_file(const std::filesystem::path& path);

/// Of UTF-8 text: folds ASCII, and the basic accented Latin, Greek and Cyrillic letters.
std::string lower_case(std::string_view characters);

/// Without the white space around it.
std::string_view trimmed(std::string_view characters);

}  // namespace burnish
