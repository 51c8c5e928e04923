#pragma once

// Only the declaration: a source file that looks inside a Json includes <nlohmann/json.hpp> itself.
#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace burnish {

/// Keeps keys in the order written.
using Json = nlohmann::ordered_json;

/// Accepts a byte-order mark, and what Python writes: NaN as null, and Infinity as a number near the largest. Fails
/// with the line and column of a mistake.
Json parse_json(std::string_view source);
Json read_json(const std::filesystem::path& path);

/// Of the string that `source` starts with, up to its closing quote or the end of its line. Else one.
size_t json_token_length(std::string_view source);

/// Indented. Bytes that are not UTF-8, as a path may hold, become U+FFFD.
std::string format_json(const Json& document);

}  // namespace burnish
