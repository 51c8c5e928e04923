#pragma once

// Which candidates become the results.
#include <span>
#include <vector>

#include "workflow/workshop.h"

namespace burnish {

/// The fastest inside the budget. The first is the baseline, which wins ties, as a lossless one does against a lossy
/// one. Where none was timed, the first lossless one that nothing speaks against. Null when there is none.
Entrant* fastest_inside_budget(std::span<Entrant* const> entrants);

/// Of the lossy ones, for a precision that was named: the fastest inside the budget, else the most accurate.
Entrant* best_for_order(std::span<Entrant* const> entrants);

/// Rejects those that miss the budget and are not among the `results`.
void reject_over_budget(std::span<Entrant> entrants, std::span<Entrant* const> results);

/// Says what the user must know of a lossy result.
void warn_of_result(const Entrant& result, const BuildOptions& options, Progress& progress);

}  // namespace burnish
