#pragma once

#include <span>
#include <string>
#include <vector>

#include "flows/evaluation/evaluate.h"

namespace burnish::flows {

struct Objective {
  /// Among the Measurements.
  std::string key;
  Figure figure;
};

/// The figures that are ranked, the first priority first.
std::vector<Objective> objectives_of(std::span<const Metric> metrics);

/// Whether some goal is relative to the input model.
bool needs_baseline(std::span<const Objective> objectives);

/// The value that just meets the goal.
double bound_of(const Figure& figure, double baseline);

struct Miss {
  std::string key;
  double value = 0;
  double bound = 0;
};

/// Such as "accuracy-f1 is 0.81, which misses its goal of at least 0.85 by 0.04".
std::string to_string(const Miss& miss);

/// A goal on what was not measured is passed over.
std::vector<Miss> misses_of(std::span<const Objective> objectives, const Measurements& measured,
                            const Measurements& baseline);

/// The sum of the misses, each as a share of its bound.
double distance_of(std::span<const Miss> misses);

/// One for each objective, where more is better. What was not measured counts as zero.
std::vector<double> merits_of(std::span<const Objective> objectives, const Measurements& measured);

/// Whether `a` is as good in all, and better in one.
bool dominates(std::span<const double> a, std::span<const double> b);

}  // namespace burnish::flows
