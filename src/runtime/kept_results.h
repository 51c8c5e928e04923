#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace burnish {

inline constexpr std::string_view kKeptCode = "kernels";
inline constexpr std::string_view kKeptTuning = "tuning";

/// Small results in a folder of the user's cache, each named by a hash of all that it depends on. One that is missing
/// or damaged is absent, and a cache that cannot be written only costs time.
std::optional<std::string> recall_result(std::string_view folder, std::string_view key);
void keep_result(std::string_view folder, std::string_view key, std::string_view result);

/// 32 hexadecimal digits.
std::string digest_of_text(std::string_view characters);

}  // namespace burnish
