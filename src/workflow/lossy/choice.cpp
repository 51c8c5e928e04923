#include "workflow/lossy/choice.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/format.h"
#include "workflow/lossy/methods.h"

namespace burnish {
namespace {

// The first wins ties.
Entrant* winner_of(const std::vector<Entrant*>& entrants) {
  std::vector<Timing> timings(entrants.size());
  std::ranges::transform(entrants, timings.begin(), &Entrant::timing);
  const auto winner = pick_winner(timings);
  return winner ? entrants[*winner] : nullptr;
}

}  // namespace

Entrant* fastest_inside_budget(std::span<Entrant* const> entrants) {
  std::vector<Entrant*> lossless;
  std::ranges::copy_if(entrants, std::back_inserter(lossless),
                       [](Entrant* each) { return !each->is_lossy() && each->deliverable(); });
  if (lossless.empty()) return nullptr;
  Entrant* const exact = winner_of(lossless);
  if (exact == nullptr) return lossless.front();
  std::vector<Entrant*> finalists = {exact};
  std::ranges::copy_if(entrants, std::back_inserter(finalists), [](Entrant* each) {
    return each->candidate.status == Status::kOk && each->grade && each->grade->fits();
  });
  return winner_of(finalists);
}

Entrant* best_for_order(std::span<Entrant* const> entrants) {
  const auto rank = [](const Entrant* each) {
    const bool fits = each->grade && each->grade->fits();
    const double share = each->grade ? each->grade->share() : INFINITY;
    return std::tuple(each->candidate.status != Status::kOk, !fits,
                      fits ? each->candidate.latency_ms.value_or(INFINITY) : share);
  };
  Entrant* best = nullptr;
  for (Entrant* each : entrants) {
    if (each->is_lossy() && each->deliverable() && (best == nullptr || rank(each) < rank(best))) best = each;
  }
  return best;
}

void reject_over_budget(std::span<Entrant> entrants, std::span<Entrant* const> results) {
  for (Entrant& each : entrants) {
    if (!each.standing() || !each.grade || each.grade->fits() || std::ranges::count(results, &each) > 0) continue;
    each.drop(Status::kRejected, each.grade->shortfall);
  }
}

void warn_of_result(const Entrant& result, const BuildOptions& options, Progress& progress) {
  const Candidate& candidate = result.candidate;
  for (const std::string& warning : result.warnings) progress.warn(warning);
  if (result.grade && !result.grade->fits()) {
    progress.warn(text("{} is written as you asked, but is over budget: {}", candidate.name, result.grade->shortfall));
  }
  if (orders_loss(options) && candidate.share_in_precision.value_or(1) < kLeastShareOfOrder) {
    progress.warn(text("only {:.0f}% of the matmul weights of {} are in {}", 100 * *candidate.share_in_precision,
                       candidate.name, candidate.precision));
  }
}

}  // namespace burnish
