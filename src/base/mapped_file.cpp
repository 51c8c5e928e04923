#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "base/error.h"
#include "base/sanitizer.h"

namespace burnish {
namespace {

int64_t modified_ns(const struct stat& status) {
  return int64_t{status.st_mtim.tv_sec} * 1'000'000'000 + status.st_mtim.tv_nsec;
}

// A model may have a file for each of its tensors, which is more than the usual soft limit allows.
bool allow_more_open_files() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= limit.rlim_max) return false;
  limit.rlim_cur = limit.rlim_max;
  return setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

int open_for_reading(const std::filesystem::path& path) {
  int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0 && errno == EMFILE && allow_more_open_files())
    descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail("cannot open '{}': {}", path, last_system_error());
  return descriptor;
}

[[noreturn]] void close_and_fail(int descriptor, const std::filesystem::path& path, const std::string& cause) {
  close(descriptor);
  fail("cannot read '{}': {}", path, cause);
}

std::span<const std::byte> rest_of_last_page(std::span<const std::byte> mapped) {
  return {mapped.data() + mapped.size(), -mapped.size() % sysconf(_SC_PAGESIZE)};
}

}  // namespace

MappedFile::MappedFile(std::filesystem::path path) : path_(std::move(path)), descriptor_(open_for_reading(path_)) {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) close_and_fail(descriptor_, path_, last_system_error());
  if (!S_ISREG(status.st_mode)) close_and_fail(descriptor_, path_, "it is not a regular file");
  size_ = status.st_size;
  modified_ns_ = modified_ns(status);
  if (size_ == 0) return;
  void* mapping = mmap(nullptr, size_, PROT_READ, MAP_SHARED, descriptor_, 0);
  if (mapping == MAP_FAILED) close_and_fail(descriptor_, path_, last_system_error());
  data_ = static_cast<std::byte*>(mapping);
  forbid_reading(rest_of_last_page(bytes()), true);
}

MappedFile::~MappedFile() {
  forbid_reading(rest_of_last_page(bytes()), false);
  if (data_ != nullptr) munmap(data_, size_);
  close(descriptor_);
}

std::span<const std::byte> MappedFile::range(int64_t offset, int64_t length) const {
  if (offset < 0 || length < 0 || offset > size_ || length > size_ - offset) {
    fail("'{}' is truncated or damaged: it has {} bytes, but should hold {} at offset {}", path_, size_, length,
         offset);
  }
  return bytes().subspan(offset, length);
}

void MappedFile::release(std::span<const std::byte> part) const {
  if (part.empty()) return;
  const int64_t offset = part.data() - data_;
  const int64_t into_page = offset % sysconf(_SC_PAGESIZE);
  madvise(data_ + offset - into_page, part.size() + into_page, MADV_DONTNEED);
}

void MappedFile::check_unchanged() const {
  struct stat status{};
  if (fstat(descriptor_, &status) == 0 && (status.st_size != size_ || modified_ns(status) != modified_ns_)) {
    fail("'{}' was overwritten while it was open; open it again", path_);
  }
}

std::string read_file(const std::filesystem::path& path) {
  const int descriptor = open_for_reading(path);
  std::string contents;
  std::array<char, 1 << 16> piece;
  while (const ssize_t length = read(descriptor, piece.data(), piece.size())) {
    if (length < 0 && errno != EINTR) close_and_fail(descriptor, path, last_system_error());
    if (length > 0) contents.append(piece.data(), length);
  }
  close(descriptor);
  return contents;
}

}  // namespace burnish
