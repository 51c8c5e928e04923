#include "base/user_cache.h"

#include "base/environment.h"
#include "base/error.h"

namespace burnish {

namespace fs = std::filesystem;

fs::path usual_cache_folder() {
  if (std::string named = environment_variable("BURNISH_CACHE"); !named.empty()) return named;
  if (const std::string caches = environment_variable("XDG_CACHE_HOME"); !caches.empty())
    return fs::path(caches) / "burnish";
  const std::string home = environment_variable("HOME");
  if (home.empty()) fail("there is no home folder for the cache; name a folder with BURNISH_CACHE");
  return fs::path(home) / ".cache" / "burnish";
}

}  // namespace burnish
