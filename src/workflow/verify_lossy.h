#pragma once

// How `verify` checks a lossy file in a folder that Burnish wrote. Its answers alone cannot tell slight damage from its
// own rounding, which differs between CPUs. So checksums show that it is the file that was measured, and the probes
// that this machine runs it as well as the one that wrote it.
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "workflow/examinee.h"
#include "workflow/stored_probes.h"

namespace burnish {

/// Fills the candidate's `checksums`.
void record_checksums(Candidate& candidate, std::span<const std::filesystem::path> files);
/// Fills its `probe_errors`.
void record_probe_errors(Candidate& candidate, const Runner& runner, std::span<const AnsweredProbe> probes,
                         const Report& report);

/// What report.json says of a lossy result, as far as `verify` needs it.
struct LossyRecord {
  Candidate candidate;
  std::vector<OutputRole> outputs;
  std::string mask;
};

/// Absent where that file of the folder is lossless.
std::optional<LossyRecord> read_lossy_record(const std::filesystem::path& file);

/// Sets the mismatch when a file is not the one that was written.
bool has_recorded_files(const std::filesystem::path& folder, const LossyRecord& record, Verification& result);

void check_lossy_answers(const Examinee& model, const LossyRecord& record, std::span<const AnsweredProbe> probes,
                         Verification& result);

/// With the floating-point inputs in the runner's own types, which a file in half precision may have changed.
Batch in_types_of(const Runner& runner, Batch inputs);

}  // namespace burnish
