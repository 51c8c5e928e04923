#pragma once

#include <algorithm>
#include <string_view>

namespace burnish::cache_layout {

/// Has a folder for each entry, named by its digest, and hidden ones for entries that are being made or removed.
constexpr const char* kEntries = "entries";
/// Has a lock for each live run, from the time that it began.
constexpr const char* kRuns = "runs-in-progress";
/// Has the checksum of each very large file, named by the file's stamp.
constexpr const char* kChecksums = "checksums";
/// In each entry. It is touched whenever that is used.
constexpr const char* kManifest = "entry.json";

inline bool is_digest(std::string_view name) {
  return name.size() == 32 && name.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace burnish::cache_layout
