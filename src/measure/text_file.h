#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace burnish {

/// A text file as UTF-8 with '\n' for every line end, whether it was saved as UTF-8, UTF-16 or Windows-1252.
/// Fails when it is not text.
std::string read_text_file(const std::filesystem::path& path);

/// Without the white space around it.
std::string_view trimmed(std::string_view characters);

}  // namespace burnish
