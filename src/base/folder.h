#pragma once

#include <filesystem>
#include <string_view>

namespace burnish {

/// Follows links. False, rather than an exception, for a path that cannot be examined.
bool is_file(const std::filesystem::path& path);

/// A path that one of a folder's files gives for another, in normal form; empty for the folder itself. Fails when it
/// leads outside. Judged by its spelling alone, since the files of the hub's cache are all links to elsewhere.
std::filesystem::path contained_path(std::string_view spelling);

}  // namespace burnish
