#include "workflow/page/verdict.h"

#include "base/format.h"

namespace burnish {
namespace {

std::string speed_phrase(std::optional<double> speedup) {
  if (!speedup) return "Checked";
  return *speedup < 1 ? "Slower than the baseline" : text("{:.2f}× as fast", *speedup);
}

std::string speed_sentence(const Report& report, const Candidate& best) {
  if (!report.speedup(best)) return "passed its check. The baseline was not timed, so no speed-up is claimed.";
  return text("takes {} a call, where the baseline takes {}.", describe_latency(*best.latency_ms),
              describe_latency(*report.find(report.baseline)->latency_ms));
}

}  // namespace

Verdict verdict_of(const Report& report) {
  const Candidate* best = report.find(report.best);
  if (best == nullptr) return {"No candidate passed", "", true};
  if (best->status != Status::kOk) return {"Written, but not verified", text("was not run: {}.", best->reason), true};
  if (best->name == report.baseline) {
    return {"The baseline stands", "is the baseline, and nothing that passed was clearly faster."};
  }
  const std::optional<double> speedup = report.speedup(*best);
  const bool slower = speedup.value_or(1) < 1;
  const std::string detail = speed_sentence(report, *best);
  if (best->method.empty()) return {speed_phrase(speedup) + ", with the same answers", detail, slower};
  const std::optional<double> budget = report.budget(*best);
  if (!best->loss || !budget) return {speed_phrase(speedup), detail, slower};
  const bool misses = !report.fits_budget(*best);
  const char* side = misses ? slower ? "and outside" : "but outside" : "inside";
  return {text("{}, {} the loss budget", speed_phrase(speedup), side),
          text("{} Its loss is {:.2g}{}, and the budget is {:g}.{}", detail, *best->loss,
               report.split ? text(" on {} held-out samples", report.split->held_out) : "", *budget,
               misses && best->loss <= budget ? " Too many samples pass ten times that." : ""),
          slower || misses};
}

}  // namespace burnish
