#include "base/atomic_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "base/arithmetic.h"
#include "base/interrupt.h"

namespace burnish {
namespace {

// Whole, aligned writes of this size let the page cache hold the file in huge pages, which a mapping then inherits.
constexpr int64_t kWriteSize = 2 << 20;

std::filesystem::path temporary_beside(const std::filesystem::path& path) {
  static std::atomic<int> serial;
  return path.parent_path() / text(".burnish-{}-{}.partial", getpid(), serial++);
}

bool is_zero(std::span<const std::byte> bytes) {
  return bytes.front() == std::byte{0} && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
}

// False, with errno set, on a failure.
bool append(int descriptor, int64_t offset, std::span<const std::byte> bytes) {
  check_interrupt();
  // A run of zeros becomes a hole, so that a copy of a sparse file is sparse too.
  if (std::ssize(bytes) == kWriteSize && is_zero(bytes) && ftruncate(descriptor, offset + kWriteSize) == 0) return true;
  for (int64_t done = 0; done < std::ssize(bytes);) {
    const ssize_t length = pwrite(descriptor, bytes.data() + done, bytes.size() - done, offset + done);
    if (length < 0 && errno != EINTR) return false;
    if (length > 0) done += length;
  }
#ifdef SYNC_FILE_RANGE_WRITE
  // The disk works while we do, so that `commit` has little to wait for.
  sync_file_range(descriptor, offset, std::ssize(bytes), SYNC_FILE_RANGE_WRITE);
#endif
  return true;
}

int open_unnamed([[maybe_unused]] const std::filesystem::path& folder) {
#ifdef O_TMPFILE
  // Naming the file later goes through /proc.
  if (access("/proc/self/fd", X_OK) == 0) {
    return open(folder.empty() ? "." : folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  }
#endif
  return -1;
}

}  // namespace

AtomicFile::AtomicFile(std::filesystem::path path)
    : path_(std::move(path)), temporary_path_(temporary_beside(path_)), descriptor_(open_unnamed(path_.parent_path())) {
  if (descriptor_ >= 0) return;
  descriptor_ = open(temporary_path_.c_str(), O_CREAT | O_TRUNC | O_WRONLY | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail_to_write();
  named_ = true;
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
  if (named_) unlink(temporary_path_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const auto piece = bytes.first(std::min<size_t>(bytes.size(), kWriteSize - pending_.size()));
    bytes = bytes.subspan(piece.size());
    if (std::ssize(piece) == kWriteSize) {
      if (!append(descriptor_, written_, piece)) fail_to_write();
      written_ += kWriteSize;
    } else {
      pending_.insert(pending_.end(), piece.begin(), piece.end());
      if (std::ssize(pending_) == kWriteSize) flush();
    }
  }
}

void AtomicFile::pad_to(int64_t alignment) { write(std::vector<std::byte>(round_up(size(), alignment) - size())); }

void AtomicFile::flush() {
  if (!append(descriptor_, written_, pending_)) fail_to_write();
  written_ += std::ssize(pending_);
  pending_.clear();
}

void AtomicFile::commit() {
  flush();
  if (fdatasync(descriptor_) != 0 && errno != EINVAL) fail_to_write();
  if (!named_) {
    const std::string self = text("/proc/self/fd/{}", descriptor_);
    if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, path_.c_str(), AT_SYMLINK_FOLLOW) == 0) return;
    // A link cannot replace a file, but a rename can.
    unlink(temporary_path_.c_str());
    if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, temporary_path_.c_str(), AT_SYMLINK_FOLLOW) != 0) fail_to_write();
    named_ = true;
  }
  if (rename(temporary_path_.c_str(), path_.c_str()) != 0) fail_to_write();
  named_ = false;
}

void AtomicFile::fail_to_write() const { fail("cannot write '{}': {}", path_, last_system_error()); }

void write_file(const std::filesystem::path& path, std::string_view contents) {
  AtomicFile file(path);
  file.write(contents);
  file.commit();
}

}  // namespace burnish
