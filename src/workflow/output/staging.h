#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/file_lock.h"
#include "workflow/host/progress.h"

namespace burnish {

/// A hidden folder to work in, inside the one that results go to, so that a rename delivers them. One run has it at a
/// time. It goes with this object, as do the folders that were made for it if they stayed empty.
class Staging {
 public:
  /// Waits for any other run with the same `name` in `folder`, and removes what a killed one left.
  Staging(const std::filesystem::path& folder, const std::string& name, Progress& progress);
  ~Staging() { leave(); }
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  void enter(const std::filesystem::path& lock, Progress& progress);
  void make_folder(const std::filesystem::path& folder);
  void leave();

  std::filesystem::path path_;
  std::vector<std::filesystem::path> made_;
  std::unique_ptr<FileLock> lock_;
};

}  // namespace burnish
