#include "workflow/candidates/stored_candidates.h"

#include "base/atomic_file.h"
#include "base/codec.h"
#include "base/mapped_file.h"
#include "workflow/cache/report_bytes.h"
#include "workflow/lossy/shared_layers.h"

namespace burnish {

BURNISH_FIELDS(Grade, loss, budget, has_outliers, breaks_limit, shortfall)
BURNISH_FIELDS(Findings, mixed, answered, whole_int8_share)

namespace {

namespace fs = std::filesystem;

constexpr const char* kRecord = "record";

struct Record {
  std::string candidate;
  std::vector<fs::path> files;
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
  std::optional<Grade> grade;
  bool was_running = false;
  Findings findings;
};

BURNISH_FIELDS(Record, candidate, files, notes, warnings, grade, was_running, findings)

}  // namespace

std::string StoredCandidates::step_of(const Entrant& entrant) const {
  const std::string& name = entrant.candidate.name;
  return subject_.place.empty() ? name : text("{} of {}", name, subject_.name());
}

std::optional<Findings> StoredCandidates::recall(Entrant& entrant) {
  const std::optional<fs::path> folder = stored_ != nullptr ? stored_->recall_step(step_of(entrant)) : std::nullopt;
  if (!folder) return std::nullopt;
  auto record = from_bytes<Record>(read_file(*folder / kRecord));
  entrant.candidate = candidate_from_bytes(record.candidate);
  entrant.notes = std::move(record.notes);
  entrant.warnings = std::move(record.warnings);
  entrant.grade = std::move(record.grade);
  entrant.attempt([&] {
    for (fs::path& file : record.files) file = *folder / file;
    workshop_.copy_in(entrant, record.files);
    if (subject_.shared_layers) subject_.shared_layers->load(entrant.candidate.name, *folder);
    if (record.was_running) entrant.runner = workshop_.start(entrant, false);
  });
  return record.findings;
}

void StoredCandidates::remember(const Entrant& entrant, const Findings& findings) {
  const bool device_has_hung = entrant.absence() != subject_.device.absence && entrant.runner;
  if (stored_ == nullptr || entrant.candidate.status == Status::kFailed || !entrant.grade || device_has_hung) return;
  Record record{.candidate = candidate_to_bytes(entrant.candidate),
                .notes = entrant.notes,
                .warnings = entrant.warnings,
                .grade = entrant.grade,
                .was_running = entrant.runner != nullptr,
                .findings = findings};
  stored_->remember_step(step_of(entrant), entrant.candidate.size_bytes.value_or(0), [&](const fs::path& folder) {
    for (const fs::path& file : entrant.standing() ? entrant.files : std::vector<fs::path>())
      fs::copy_file(file, folder / record.files.emplace_back(file.filename()));
    if (subject_.shared_layers) subject_.shared_layers->save(entrant.candidate.name, folder);
    write_file(folder / kRecord, to_bytes(record));
  });
}

}  // namespace burnish
