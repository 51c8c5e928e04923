#include "workflow/report.h"

#include <algorithm>
#include <array>

#include "base/cpu.h"
#include "base/format.h"
#include "base/machine.h"

namespace burnish {

std::string to_string(Status status) {
  constexpr std::array kNames = {"ok", "rejected", "failed", "unverified"};
  return kNames[static_cast<size_t>(status)];
}

Environment describe_environment(int threads) {
  return {.cpu = cpu_name(),
          .isa = to_string(best_isa()),
          .platform = platform_name(),
          .cores = available_cores(),
          .threads = threads > 0 ? threads : available_cores()};
}

std::string describe_sizes(const DimSizes& sizes) {
  std::vector<std::string> settings;
  for (const auto& [name, size] : sizes) settings.push_back(text("{}={}", name, size));
  return settings.empty() ? "fixed sizes" : join(settings, " ");
}

const Candidate* Report::find(const std::string& name) const {
  const auto found = std::ranges::find(candidates, name, &Candidate::name);
  return found == candidates.end() ? nullptr : &*found;
}

std::optional<double> Report::speedup(const Candidate& candidate) const {
  const Candidate* base = find(baseline);
  if (base == nullptr || !base->latency_ms || !candidate.latency_ms) return std::nullopt;
  return *base->latency_ms / *candidate.latency_ms;
}

}  // namespace burnish
