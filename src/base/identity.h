#pragma once

// What tells files and machines apart.

#include <filesystem>
#include <string>

namespace burnish {

/// Changes whenever the file does, even if its modification time is set back. Empty for a file that changed so lately
/// that another change might not show.
std::string settled_file_stamp(const std::filesystem::path& file);

std::string host_name();

/// A path of that name, in the system's temporary folder, that is the same for all of this user's processes.
std::filesystem::path user_lock_path(const std::string& name);

}  // namespace burnish
