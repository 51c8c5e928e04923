#pragma once

// Which candidates become the results.
#include <span>
#include <vector>

#include "workflow/candidates/workshop.h"

namespace burnish {

struct Results {
  /// Null when the job has failed.
  Entrant* best = nullptr;
  /// The best of each runtime.
  std::vector<Entrant*> delivered;
};

/// The first of `entrants` is the baseline. Those that miss the budget and are no result are rejected.
Results choose_results(std::span<Entrant> entrants, const BuildOptions& options, const Target& target);

/// Replaces each result by the entrant that is named as the `leading` one of its runtime is, where that one stands and
/// is not slower than the baseline.
void follow(Results& results, std::span<Entrant> entrants, std::span<const Candidate> leading);

/// Says what the user must know of a result.
void warn_of_result(const Entrant& result, const Timing& baseline, const BuildOptions& options, Progress& progress);

}  // namespace burnish
