#pragma once

#include "workflow/verify/verify.h"

namespace burnish {

/// Checks the files of a folder that Burnish wrote, checks and times each part on its stored probes, one at a time, and
/// makes a pipeline's stored picture again.
void verify_folder(Host& host, const std::filesystem::path& folder, const VerifyOptions& options, Verification& result,
                   Progress& progress);

}  // namespace burnish
