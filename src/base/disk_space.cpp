#include "base/disk_space.h"

#include "base/error.h"

namespace burnish {

namespace fs = std::filesystem;

void check_disk_space(const fs::path& path, int64_t bytes) {
  std::error_code error;
  fs::path place = fs::absolute(path);
  while (!fs::exists(place, error) && place.has_relative_path()) place = place.parent_path();
  const fs::space_info space = fs::space(place, error);
  // Some network file systems say that they have no size at all.
  if (error || space.capacity == 0 || space.available >= static_cast<uintmax_t>(bytes)) return;
  fail("there is too little disk space for '{}': it needs {:.1f} MB, and {:.1f} MB are free", path,
       static_cast<double>(bytes) / 1e6, static_cast<double>(space.available) / 1e6);
}

}  // namespace burnish
