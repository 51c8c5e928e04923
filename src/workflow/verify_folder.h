#pragma once

#include "workflow/verify.h"

namespace burnish {

/// Checks the weights of a folder that Burnish wrote, and checks and times each of its models on the stored probes.
void verify_folder(Host& host, const std::filesystem::path& folder, const VerifyOptions& options, Verification& result,
                   Progress& progress);

/// Sets the mismatch when the weights of an engine file are not those that were written.
bool has_sound_weights(const Source& source, Verification& result);

}  // namespace burnish
