#include "base/temporary_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <ctime>

#include "base/error.h"
#include "base/identity.h"

namespace burnish {

namespace fs = std::filesystem;

namespace {

// A folder is made before it can be locked.
constexpr time_t kSecondsToLock = 60;

// Another machine that shares the folder may not see this one's locks.
std::string name_prefix() { return text("burnish-scratch-{}-", host_name()); }

int open_folder(const fs::path& folder) {
  return open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

bool is_abandoned(int folder) {
  struct stat status{};
  return fstat(folder, &status) == 0 && status.st_uid == geteuid() &&
         std::time(nullptr) - status.st_mtim.tv_sec > kSecondsToLock && flock(folder, LOCK_EX | LOCK_NB) == 0;
}

constexpr std::string_view kRandomPart = "XXXXXX";

fs::path make_folder() {
  std::error_code error;
  const fs::path parent = fs::temp_directory_path(error);
  if (error) fail("there is no folder for temporary files (see TMPDIR): {}", error.message());
  static std::atomic_flag cleaned;
  if (!cleaned.test_and_set()) remove_abandoned_folders(parent);
  std::string name = parent / text("{}{}", name_prefix(), kRandomPart);
  if (mkdtemp(name.data()) == nullptr) fail("cannot make a folder in '{}': {}", parent, last_system_error());
  return name;
}

}  // namespace

TemporaryFolder::TemporaryFolder() : path_(make_folder()), lock_(open_folder(path_)) {
  if (lock_ < 0) {
    const std::string cause = last_system_error();
    rmdir(path_.c_str());
    fail("cannot open '{}': {}", path_, cause);
  }
  // Where the file system has no locks, nothing counts as abandoned.
  flock(lock_, LOCK_SH | LOCK_NB);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
  close(lock_);
}

void remove_abandoned_folders(const fs::path& parent) {
  const std::string prefix = name_prefix();
  std::error_code error;
  for (fs::directory_iterator entry(parent, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (!name.starts_with(prefix) || name.size() != prefix.size() + kRandomPart.size()) continue;
    const int folder = open_folder(entry->path());
    if (folder < 0) continue;
    std::error_code ignored;
    if (is_abandoned(folder)) fs::remove_all(entry->path(), ignored);
    close(folder);
  }
}

}  // namespace burnish
