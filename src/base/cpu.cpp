#include "base/cpu.h"

#include <sched.h>
#include <sys/auxv.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <fstream>
#include <set>
#include <sstream>
#include <thread>

#include "base/arithmetic.h"

namespace burnish {
namespace {

constexpr auto kIsaNames =
    std::to_array<std::string_view>({"portable", "neon", "neon_dot", "avx2", "avx512", "avx512_vnni", "avx512_bf16"});

// Empty when the file is absent, as any of the kernel's may be.
std::string read_setting(const std::filesystem::path& path) {
  std::string contents;
  std::ifstream file(path);
  std::getline(file, contents, '\0');
  return contents;
}

std::optional<int> quota_in(const std::filesystem::path& folder) {
  // Version 2 has "quota period" in one file and version 1 a file for each; "max" or -1 means no limit.
  std::istringstream fields(read_setting(folder / "cpu.max") + read_setting(folder / "cpu.cfs_quota_us") + ' ' +
                            read_setting(folder / "cpu.cfs_period_us"));
  int64_t quota = 0;
  int64_t period = 0;
  if (!(fields >> quota >> period) || quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(ceil_div(quota, period));
}

int physical_cores_in_affinity_mask() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0) {
    return static_cast<int>(std::thread::hardware_concurrency());
  }
  // Sibling hyper-threads share one set of multipliers, so a second thread there gains nothing.
  std::set<std::string> cores;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    const std::string siblings = read_setting(text("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu));
    cores.insert(siblings.empty() ? std::to_string(cpu) : siblings);
  }
  return static_cast<int>(cores.size());
}

}  // namespace

std::string to_string(Isa isa) { return std::string(kIsaNames[static_cast<size_t>(isa)]); }

std::vector<Isa> supported_isas() {
  std::vector<Isa> isas = {Isa::kPortable};
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2")) {
    isas.push_back(Isa::kAvx2);
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw")) {
      isas.push_back(Isa::kAvx512);
      if (__builtin_cpu_supports("avx512vnni")) isas.push_back(Isa::kAvx512Vnni);
      if (isas.back() == Isa::kAvx512Vnni && __builtin_cpu_supports("avx512bf16")) isas.push_back(Isa::kAvx512Bf16);
    }
  }
#elif defined(__aarch64__)
  isas.push_back(Isa::kNeon);
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) isas.push_back(Isa::kNeonDot);
#endif
  return isas;
}

Isa best_isa() {
  const std::vector<Isa> isas = supported_isas();
  const char* setting = std::getenv("BURNISH_ISA");
  if (setting == nullptr || *setting == '\0') return isas.back();
  std::string name = setting;
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  const auto* cap = std::ranges::find(kIsaNames, name);
  if (cap == kIsaNames.end()) fail("BURNISH_ISA is '{}', but must be one of {}", setting, join(kIsaNames));
  return *std::prev(std::ranges::upper_bound(isas, static_cast<Isa>(cap - kIsaNames.begin())));
}

std::string cpu_name() {
  std::ifstream lines("/proc/cpuinfo");
  for (std::string line; std::getline(lines, line);) {
    const size_t separator = line.find(": ");
    if (line.starts_with("model name") && separator != std::string::npos) return line.substr(separator + 2);
  }
  return "unknown";
}

std::optional<int> cgroup_core_limit(const std::filesystem::path& root, const std::string& membership) {
  std::optional<int> limit;
  const auto apply = [&](const std::filesystem::path& folder) {
    if (const auto quota = quota_in(folder)) limit = std::min(*quota, limit.value_or(*quota));
  };
  std::istringstream lines(membership);
  for (std::string id, controllers, group;
       std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, group);) {
    if (!controllers.empty() && !("," + controllers + ",").contains(",cpu,")) continue;
    // A parent's quota binds its children, and a container sees its own group as the root.
    std::filesystem::path folder = root / controllers;
    apply(folder);
    for (const auto& part : std::filesystem::path(group).relative_path()) apply(folder /= part);
  }
  return limit;
}

int available_cores() {
  const int cores = physical_cores_in_affinity_mask();
  const auto quota = cgroup_core_limit("/sys/fs/cgroup", read_setting("/proc/self/cgroup"));
  return std::max(1, std::min(cores, quota.value_or(cores)));
}

}  // namespace burnish
