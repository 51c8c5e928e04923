#pragma once

// How `verify` checks a lossy file in a folder that Burnish wrote. Its answers alone cannot tell slight damage from its
// own rounding, which differs between CPUs. So checksums show that it is the file that was measured, and the probes
// that this machine runs it as well as the one that wrote it.
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "workflow/reports/stored_probes.h"
#include "workflow/reports/stored_report.h"
#include "workflow/verify/examinee.h"

namespace burnish {

/// Sets the mismatch when the file is not the one that was written.
bool has_checksum(const std::filesystem::path& folder, const StoredReport::Checksum& recorded, Verification& result);

void check_lossy_answers(const Examinee& model, const LossyRecord& record, std::span<const AnsweredProbe> probes,
                         Verification& result);

}  // namespace burnish
