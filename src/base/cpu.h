#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace burnish {

/// The instruction sets that kernels are compiled for, from least to most capable within an architecture.
enum class Isa : uint8_t { kPortable, kNeon, kNeonDot, kAvx2, kAvx512, kAvx512Vnni, kAvx512Bf16 };

/// Whether one instruction adds four products of bytes to a 32-bit sum.
constexpr bool has_byte_dot(Isa isa) { return isa == Isa::kNeonDot || isa >= Isa::kAvx512Vnni; }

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
