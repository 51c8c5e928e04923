#include "workflow/reports/report.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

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

std::string describe_latency(double ms) { return text(ms < 1 ? "{:.3f} ms" : "{:.2f} ms", ms); }

std::string describe_size(int64_t bytes) {
  return bytes < 100'000 ? text("{:.1f} kB", bytes / 1e3) : text("{:.1f} MB", bytes / 1e6);
}

int64_t total_of(const std::map<std::string, int64_t>& counts) {
  int64_t total = 0;
  for (const auto& [name, count] : counts) total += count;
  return total;
}

std::vector<std::string> as_sentences(std::vector<std::string> phrases) {
  for (std::string& phrase : phrases) {
    if (!phrase.ends_with('.')) phrase += '.';
    phrase.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(phrase.front())));
  }
  return phrases;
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

std::optional<double> Report::budget(const Candidate& candidate) const {
  if (candidate.budget) return candidate.budget;
  std::set<double> budgets;
  for (const OutputRole& role : outputs) {
    if (role.counted) budgets.insert(role.budget);
  }
  return budgets.size() == 1 ? std::optional(*budgets.begin()) : std::nullopt;
}

bool Report::fits_budget(const Candidate& candidate) const {
  return candidate.loss && candidate.loss <= budget(candidate) && !candidate.has_outliers;
}

}  // namespace burnish
