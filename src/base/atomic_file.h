#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

namespace burnish {

/// A file that appears whole, on `commit`, or not at all. Where the file system allows, it has no name until then,
/// so that even a killed process leaves nothing behind.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void write(std::span<const std::byte> bytes);
  void write(std::string_view characters) { write(std::as_bytes(std::span(characters))); }
  /// Appends zeros up to the next multiple of `alignment`.
  void pad_to(int64_t alignment);
  int64_t size() const { return written_ + std::ssize(pending_); }

  /// Gives the file its name, replacing any file that has it.
  void commit();

 private:
  void flush();
  [[noreturn]] void fail_to_write() const;

  std::filesystem::path path_;
  std::filesystem::path temporary_path_;
  int descriptor_ = -1;
  bool named_ = false;
  int64_t written_ = 0;
  std::vector<std::byte> pending_;
};

void write_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace burnish
