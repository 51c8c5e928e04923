#include "flows/evaluation/goals.h"

#include <algorithm>
#include <cmath>

namespace burnish::flows {

std::vector<Objective> objectives_of(std::span<const Metric> metrics) {
  std::vector<Objective> objectives;
  for (const Metric& metric : metrics) {
    for (const Figure& figure : metric.figures) {
      if (figure.priority > 0) objectives.push_back({metric.key_of(figure), figure});
    }
  }
  std::ranges::stable_sort(objectives, {}, [](const Objective& each) { return each.figure.priority; });
  return objectives;
}

bool needs_baseline(std::span<const Objective> objectives) {
  return std::ranges::any_of(objectives, [](const Objective& each) {
    return each.figure.goal && each.figure.goal->kind != Goal::Kind::kThreshold;
  });
}

double bound_of(const Figure& figure, double baseline) {
  const double gain = figure.higher_is_better ? figure.goal->value : -figure.goal->value;
  switch (figure.goal->kind) {
    case Goal::Kind::kMaxDegradation: return baseline - gain;
    case Goal::Kind::kMinImprovement: return baseline + gain;
    case Goal::Kind::kPercentMaxDegradation: return baseline - std::abs(baseline) * gain / 100;
    case Goal::Kind::kPercentMinImprovement: return baseline + std::abs(baseline) * gain / 100;
    case Goal::Kind::kThreshold: break;
  }
  return figure.goal->value;
}

std::string to_string(const Miss& miss) {
  return text("{} is {:.6g}, which misses its goal of at {} {:.6g} by {:.4g}", miss.key, miss.value,
              miss.value < miss.bound ? "least" : "most", miss.bound, std::abs(miss.value - miss.bound));
}

std::vector<Miss> misses_of(std::span<const Objective> objectives, const Measurements& measured,
                            const Measurements& baseline) {
  // 0.9 - 0.05 is not 0.85 in doubles, and equality passes.
  constexpr double kRounding = 1e-12;
  std::vector<Miss> misses;
  for (const auto& [key, figure] : objectives) {
    if (!figure.goal || !measured.contains(key) ||
        (figure.goal->kind != Goal::Kind::kThreshold && !baseline.contains(key)))
      continue;
    const Miss miss{key, measured.at(key), bound_of(figure, baseline.contains(key) ? baseline.at(key) : 0)};
    if ((figure.higher_is_better ? miss.bound - miss.value : miss.value - miss.bound) >
        kRounding * std::abs(miss.bound))
      misses.push_back(miss);
  }
  return misses;
}

double distance_of(std::span<const Miss> misses) {
  double distance = 0;
  for (const Miss& miss : misses)
    distance += std::abs(miss.value - miss.bound) / (miss.bound == 0 ? 1 : std::abs(miss.bound));
  return distance;
}

std::vector<double> merits_of(std::span<const Objective> objectives, const Measurements& measured) {
  std::vector<double> merits;
  merits.reserve(objectives.size());
  for (const auto& [key, figure] : objectives)
    merits.push_back(!measured.contains(key) ? 0 : figure.higher_is_better ? measured.at(key) : -measured.at(key));
  return merits;
}

bool dominates(std::span<const double> a, std::span<const double> b) {
  return std::ranges::equal(a, b, std::greater_equal()) && !std::ranges::equal(a, b);
}

}  // namespace burnish::flows
