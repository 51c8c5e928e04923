#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace burnish {

/// The instruction sets that kernels are compiled for, from least to most capable within an architecture.
enum class Isa : uint8_t { kPortable, kNeon, kAvx2, kAvx512 };

std::string to_string(Isa isa);

/// Those that this CPU and operating system can run, least capable first.
std::vector<Isa> supported_isas();

/// The most capable supported one that BURNISH_ISA allows.
Isa best_isa();

/// The marketing name of this CPU, or "unknown".
std::string cpu_name();

/// How many threads can run at once: the physical cores in the affinity mask, within the cgroup's quota.
int available_cores();

/// The tightest CPU quota, in whole cores, of the cgroups that `membership` (as in /proc/self/cgroup) names.
std::optional<int> cgroup_core_limit(const std::filesystem::path& root, const std::string& membership);

}  // namespace burnish
