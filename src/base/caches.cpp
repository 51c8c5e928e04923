#include "base/caches.h"

#include <unistd.h>

#include <algorithm>

namespace burnish {

int64_t second_cache_bytes() {
#ifdef _SC_LEVEL2_CACHE_SIZE
  static const int64_t kReported = sysconf(_SC_LEVEL2_CACHE_SIZE);
  if (kReported > 0) return std::clamp<int64_t>(kReported, 256 << 10, 2 << 20);
#endif
  return 1 << 20;
}

}  // namespace burnish
