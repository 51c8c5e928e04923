#include "workflow/verify/lossy.h"

#include <algorithm>

#include "base/folder.h"
#include "workflow/output/output_folder.h"
#include "workflow/reports/lossy_record.h"
#include "workflow/reports/probe_limits.h"

namespace burnish {

namespace fs = std::filesystem;

bool has_checksum(const fs::path& folder, const StoredReport::Checksum& recorded, Verification& result) {
  const fs::path file = folder / recorded.file;
  if (is_file(file) && checksum_of(file) == recorded.value) return true;
  result.mismatch = {.message = text("'{}' is not the {} file that was measured: its checksum is not the one in {}",
                                     file, recorded.precision, kReportFile),
                     .part = recorded.file.parent_path()};
  return false;
}

void check_lossy_answers(const Examinee& model, const LossyRecord& record, std::span<const AnsweredProbe> probes,
                         Verification& result) {
  if (probes.empty()) return;
  const ProbeOutcome outcome = run_probes(model.runner(), probes, record.outputs, record.mask);
  result.calls += std::ssize(probes);
  result.max_error = std::max(outcome.max_error, result.max_error.value_or(0));
  const auto worst = std::ranges::max_element(outcome.tallies, {}, &ProbeTally::error);
  for (const ProbeTally& tally : outcome.tallies) {
    const std::string& name = tally.role().name;
    const auto recorded = record.candidate.probe_errors.find(name);
    const bool measured = recorded != record.candidate.probe_errors.end();
    const double allowed =
        allowed_probe_error(record.candidate, name, record.candidate.emulated && !model.venue().is_emulated());
    const std::string finding = text("{}, which is {}, the output '{}' is off by {:.2g} on the probes, and {}",
                                     model.description(), record.candidate.precision, name, tally.error(),
                                     measured ? text("was off by {:.2g} when it was {}", recorded->second,
                                                     record.candidate.emulated ? "emulated" : "written")
                                              : "was never run before");
    if (!tally.passes(allowed)) {
      result.mismatch = {"in " + finding, name};
      return;
    }
    if (&tally == &*worst) result.notes.push_back(text("In {}.", finding));
  }
}

}  // namespace burnish
