#include "workflow/page/verdict.h"

#include "base/format.h"
#include "workflow/page/written_files.h"

namespace burnish {
namespace {

std::string speed_phrase(std::optional<double> speedup) {
  if (!speedup) return "Checked";
  return *speedup < 1 ? "Slower than the baseline" : text("{:.2f}× as fast", *speedup);
}

std::string speed_sentence(const Report& report, const Candidate& best) {
  if (!report.speedup(best)) return "passed its check. The baseline was not timed, so no speed-up is claimed.";
  return text("takes {} {}, where the baseline takes {}.", describe_latency(*best.latency_ms),
              !report.parts.empty() ? "for one call of each part"
              : best.speed          ? "for a prompt and its reply"
                                    : "a call",
              describe_latency(*report.find(report.baseline)->latency_ms));
}

Verdict verdict_of_failure(const Report& report) {
  std::vector<std::string> failed;
  for (const Report& part : report.parts) {
    if (!part.ok) failed.push_back(part.part);
  }
  if (failed.empty() || failed.size() == report.parts.size()) return {"No candidate passed", "", true};
  return {"Not every part has a result",
          text("No candidate passed for {}. The other parts are finished, and were written.", join(failed)), true};
}

Verdict verdict_without_device(const Report& report, const Candidate& best) {
  std::string detail = text("{} on {}.", report.absence.empty() ? "did not finish" : "did not run", report.provider);
  if (best.loss && best.emulated) {
    const std::optional<double> budget = report.budget(best);
    detail += text(" Emulated on the CPU, its loss is {:.2g}{}.", *best.loss,
                   budget ? text(", and the budget is {:g}", *budget) : "");
  }
  return {text("Written for {}, but not verified on the device", report.target), detail, true};
}

}  // namespace

Verdict verdict_of(const Report& report) {
  const Candidate* best = report.find(report.best);
  if (best == nullptr) return verdict_of_failure(report);
  if (best->status != Status::kOk && best->loss && is_for_device(report)) return verdict_without_device(report, *best);
  if (best->status != Status::kOk) return {"Written, but not verified", text("was not run: {}.", best->reason), true};
  if (best->name == report.baseline) {
    return {"The baseline stands", "is the baseline, and nothing that passed was clearly faster."};
  }
  const std::optional<double> speedup = report.speedup(*best);
  const bool slower = speedup.value_or(1) < 1;
  const std::string detail = speed_sentence(report, *best);
  if (!is_lossy(*best)) return {speed_phrase(speedup) + ", with the same answers", detail, slower};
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
