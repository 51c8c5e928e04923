#pragma once

#include <filesystem>

namespace burnish {

/// A new, private folder in the system's place for such, removed with all that it holds. Those that killed
/// processes left there are removed when a later process makes its first.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  int lock_;
};

/// Removes this user's TemporaryFolders in `parent` that no process holds.
void remove_abandoned_folders(const std::filesystem::path& parent);

}  // namespace burnish
