#include "base/identity.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <ctime>

#include "base/format.h"

namespace burnish {

std::string settled_file_stamp(const std::filesystem::path& file) {
  constexpr time_t kCoarsestClock = 2;
  struct stat status{};
  if (stat(file.c_str(), &status) != 0 || std::time(nullptr) - status.st_ctim.tv_sec <= kCoarsestClock) return "";
  return text("{} {} {} {}.{} {}.{}", status.st_dev, status.st_ino, status.st_size, status.st_mtim.tv_sec,
              status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

std::string host_name() {
  std::array<char, 256> name{};
  return gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "";
}

std::filesystem::path user_lock_path(const std::string& name) {
  return std::filesystem::temp_directory_path() / text("burnish-{}-{}.lock", name, getuid());
}

}  // namespace burnish
