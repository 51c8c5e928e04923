#include "workflow/candidates/choice.h"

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

// With no times to go by, a device is taken to be fastest in its preferred precision, and with its fused operators.
Entrant* most_suited(std::span<Entrant* const> entrants) {
  const auto found = std::ranges::find_if(entrants.rbegin(), entrants.rend(), [](const Entrant* each) {
    return each->deliverable() && (!each->is_lossy() || (each->grade && each->grade->fits()));
  });
  return *found;
}

// The first wins ties, as a lossless one does against a lossy one.
Entrant* fastest_inside_budget(std::span<Entrant* const> entrants, const Target& target) {
  std::vector<Entrant*> lossless;
  std::ranges::copy_if(entrants, std::back_inserter(lossless),
                       [](Entrant* each) { return !each->is_lossy() && each->deliverable(); });
  if (lossless.empty()) return nullptr;
  Entrant* const exact = winner_of(lossless);
  if (exact == nullptr) return target.is_cpu() ? lossless.front() : most_suited(entrants);
  std::vector<Entrant*> finalists = {exact};
  std::ranges::copy_if(entrants, std::back_inserter(finalists), [](Entrant* each) {
    return each->candidate.status == Status::kOk && each->grade && each->grade->fits();
  });
  return winner_of(finalists);
}

// The fastest inside the budget, else the most accurate.
Entrant* best_for_order(std::span<Entrant* const> entrants) {
  const auto fills = [](const Entrant* each) { return each->candidate.share_in_precision >= kLeastShareOfOrder; };
  const bool can_be_filled = std::ranges::any_of(entrants, fills);
  const auto rank = [](const Entrant* each) {
    const bool fits = each->grade && each->grade->fits();
    const double share = each->grade ? each->grade->share() : INFINITY;
    return std::tuple(each->candidate.status != Status::kOk, !fits,
                      fits ? each->candidate.latency_ms.value_or(INFINITY) : share);
  };
  Entrant* best = nullptr;
  for (Entrant* each : entrants) {
    if (each->is_lossy() && each->deliverable() && (fills(each) || !can_be_filled) &&
        (best == nullptr || rank(each) < rank(best)))
      best = each;
  }
  return best;
}

// Of one runtime, or with no name of all.
Entrant* choose(std::span<Entrant> entrants, std::string_view runtime, const BuildOptions& options,
                const Target& target) {
  std::vector<Entrant*> field;
  for (Entrant& entrant : entrants) {
    if (runtime.empty() || entrant.candidate.runtime == runtime) field.push_back(&entrant);
  }
  if (!orders_loss(options)) return fastest_inside_budget(field, target);
  if (Entrant* ordered = best_for_order(field)) return ordered;
  // An order that was tried and could not be filled fails the job. A runtime that cannot fill it stays lossless.
  return runtime.empty() && std::ranges::any_of(entrants, &Entrant::is_lossy) ? nullptr
                                                                              : fastest_inside_budget(field, target);
}

}  // namespace

Results choose_results(std::span<Entrant> entrants, const BuildOptions& options, const Target& target) {
  Results results{choose(entrants, "", options, target)};
  Entrant* const best = results.best;
  for (const std::string_view runtime : {"onnxruntime", "burnish"}) {
    // The engine's file would have other types than were asked for.
    if (best == nullptr || (runtime == "burnish" && !options.keep_io_types && best->is_lossy())) continue;
    Entrant* const result = best->candidate.runtime == runtime ? best : choose(entrants, runtime, options, target);
    if (result != nullptr) results.delivered.push_back(result);
  }
  for (Entrant& each : entrants) {
    const bool misses = each.standing() && each.grade && !each.grade->fits();
    if (misses && std::ranges::count(results.delivered, &each) == 0)
      each.drop(Status::kRejected, each.grade->shortfall);
  }
  return results;
}

void follow(Results& results, std::span<Entrant> entrants, std::span<const Candidate> leading) {
  for (Entrant*& result : results.delivered) {
    for (Entrant& each : entrants) {
      const Candidate& own = each.candidate;
      if (own.runtime != result->candidate.runtime || std::ranges::count(leading, own.name, &Candidate::name) == 0)
        continue;
      if (!each.deliverable() || own.status != result->candidate.status) continue;
      if (clearly_faster(entrants.front().timing, each.timing)) continue;
      if (results.best == result) results.best = &each;
      result = &each;
    }
  }
}

void warn_of_result(const Entrant& result, const Timing& baseline, const BuildOptions& options, Progress& progress) {
  const Candidate& candidate = result.candidate;
  for (const std::string& warning : result.warnings) progress.warn(warning);
  if (result.grade && !result.grade->fits()) {
    progress.warn(text("{} is written as you asked, but is over budget: {}", candidate.name, result.grade->shortfall));
  }
  if (!orders_loss(options)) return;
  if (candidate.precision != options.precision) {
    progress.warn(
        text("{} stays lossless, as it has no usable form in {}", candidate.files.front(), options.precision));
  }
  if (result.is_lossy() && clearly_faster(baseline, result.timing)) {
    progress.warn(text("{} is written as you asked, but is slower than the baseline: {:.2f}x", candidate.name,
                       baseline.seconds() / result.timing.seconds()));
  }
  if (candidate.share_in_precision.value_or(1) < kLeastShareOfOrder) {
    progress.warn(text("only {:.0f}% of the matmul weights of {} are in {}", 100 * *candidate.share_in_precision,
                       candidate.name, candidate.precision));
  }
}

}  // namespace burnish
