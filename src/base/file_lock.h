#pragma once

#include <filesystem>
#include <memory>

namespace burnish {

/// Excludes other processes and threads that lock the same path. The file exists while the lock is held; the one that
/// a killed process leaves behind holds nobody up.
class FileLock {
 public:
  /// Null while another holds it.
  static std::unique_ptr<FileLock> try_to_take(const std::filesystem::path& path);

  ~FileLock();
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

 private:
  FileLock(std::filesystem::path path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}

  std::filesystem::path path_;
  int descriptor_;
};

}  // namespace burnish
