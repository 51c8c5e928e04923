#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

namespace burnish {

/// A whole file, mapped read-only.
class MappedFile {
 public:
  explicit MappedFile(std::filesystem::path path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  const std::filesystem::path& path() const { return path_; }
  int64_t size() const { return size_; }
  std::span<const std::byte> bytes() const { return {data_, static_cast<size_t>(size_)}; }

  /// Part of the file. Fails, naming the file as truncated, when the part reaches past its end.
  std::span<const std::byte> range(int64_t offset, int64_t length) const;

  /// Takes `part` out of this process's resident memory. It stays readable.
  void release(std::span<const std::byte> part) const;

  /// Fails when the file was written in place since it was opened. Replacing it by a rename is harmless.
  void check_unchanged() const;

 private:
  std::filesystem::path path_;
  int descriptor_ = -1;
  std::byte* data_ = nullptr;
  int64_t size_ = 0;
  int64_t modified_ns_ = 0;
};

/// The contents of a small file.
std::string read_file(const std::filesystem::path& path);

}  // namespace burnish
