#pragma once

#include "workflow/verify/venue.h"

namespace burnish {

/// Runs both on the same inputs, a part at a time, and two pipelines also on a whole seeded picture.
void verify_pair(Host& host, const Venue& expected, const Venue& actual, const VerifyOptions& options,
                 Verification& result, Progress& progress);

}  // namespace burnish
