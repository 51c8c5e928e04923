#include "base/machine.h"

#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <limits>

#include "base/format.h"

namespace burnish {

std::string platform_name() {
  utsname names{};
  if (uname(&names) != 0) return "unknown";
  return text("{} {}", std::string(names.sysname), std::string(names.machine));
}

int64_t available_memory() {
  uint64_t bytes = std::numeric_limits<int64_t>::max();
  uint64_t number = 0;
  std::ifstream summary("/proc/meminfo");
  for (std::string word; summary >> word;) {
    if (word == "MemAvailable:" && summary >> number) bytes = number * 1024;
  }
  for (const char* limit : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (std::ifstream(limit) >> number) bytes = std::min(bytes, number);
  }
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) bytes = std::min<uint64_t>(bytes, limit.rlim_cur);
  }
  return static_cast<int64_t>(bytes);
}

std::optional<int> terminal_width() {
  const char* kind = std::getenv("TERM");
  if (isatty(STDERR_FILENO) == 0 || (kind != nullptr && std::string_view(kind) == "dumb")) return std::nullopt;
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

void survive_failed_writes() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

}  // namespace burnish
