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
#include "workflow/stored_report.h"

namespace burnish {

/// Fills the candidate's `checksums`.
void record_checksums(Candidate& candidate, std::span<const std::filesystem::path> files);
/// Fills its `probe_errors`.
void record_probe_errors(Candidate& candidate, const Runner& runner, std::span<const AnsweredProbe> probes,
                         const Report& report);

/// Sets the mismatch when the file is not the one that was written.
bool has_checksum(const std::filesystem::path& folder, const StoredReport::Checksum& recorded, Verification& result);

void check_lossy_answers(const Examinee& model, const LossyRecord& record, std::span<const AnsweredProbe> probes,
                         Verification& result);

/// With the floating-point inputs in the runner's own types, which a file in half precision may have changed.
Batch in_types_of(const Runner& runner, Batch inputs);
Workload in_types_of(const Runner& runner, Workload workload);

}  // namespace burnish
