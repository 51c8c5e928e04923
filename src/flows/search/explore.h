#pragma once

#include <optional>
#include <string>
#include <vector>

#include "flows/evaluation/goals.h"
#include "flows/search/trial.h"

namespace burnish::flows {

struct Attempt {
  /// Such as "cpu-cpu-3".
  std::string name;
  size_t flow = 0;
  /// Else it stopped at the step that a search pass by pass was choosing.
  bool is_whole = true;
  TrialResult result;
  std::vector<Miss> misses;
  /// No other that meets the goals is as good in all objectives and better in one.
  bool is_on_front = false;
  /// Its copy in the output folder, if it has one.
  std::optional<Stage> delivered;

  bool meets_goals() const { return result.error.empty() && misses.empty(); }
};

/// All that was tried for one accelerator.
struct Exploration {
  Accelerator accelerator;
  std::string absence;
  std::vector<Attempt> attempts;
  /// The whole attempts that meet the goals, by the objectives' priority. The first is on the front.
  std::vector<size_t> ranking;
  /// Where there are none: the one that is nearest to them, unless all failed.
  std::optional<size_t> closest;

  /// The input model's, from where the best attempt ran, or else any other.
  Measurements baseline() const;
  /// Why it has no result; else empty.
  std::string failure() const;
};

/// `pattern` is every trial but for its steps. What steps warn of is said once.
Exploration explore(Host& host, const Workflow& workflow, const Trial& pattern, Dispatcher& dispatcher,
                    Progress& progress);

/// Says what has not been said in this run.
void warn_once(Progress& progress, const std::string& warning);

}  // namespace burnish::flows
