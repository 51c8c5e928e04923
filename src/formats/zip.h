#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "base/atomic_file.h"
#include "base/mapped_file.h"

namespace burnish {

struct ZipEntry {
  std::string name;
  /// As they are in the archive, which must outlive this.
  std::span<const std::byte> stored;
  bool deflated = false;
  /// Of the contents.
  int64_t size = 0;
  uint32_t checksum = 0;

  /// Writes the contents to `target`, which has room for `size` bytes. Fails when they are damaged.
  void extract(std::byte* target) const;
};

/// The entries of a zip archive of any size, in order.
std::vector<ZipEntry> read_zip(const MappedFile& file);

/// Writes an archive of uncompressed entries, which appears whole, on `commit`, or not at all.
class ZipWriter {
 public:
  explicit ZipWriter(std::filesystem::path path) : file_(std::move(path)) {}

  /// The contents are the pieces, one after another.
  void add(const std::string& name, std::span<const std::span<const std::byte>> pieces);
  void commit();

 private:
  AtomicFile file_;
  std::string directory_;
  int64_t count_ = 0;
};

}  // namespace burnish
