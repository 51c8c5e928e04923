#pragma once

// `optimize`. Like `export` and `compile`, it fails with an Error on bad input, and returns a report that is not `ok`
// when no result passed its check. Either way, what was at the output stays as it was.
#include "workflow/cache/cache.h"
#include "workflow/job/subject.h"

namespace burnish {

/// The fastest of several candidates, with the report.
Report optimize(Host& host, const BuildOptions& options, const CacheOptions& cache, Progress& progress);

}  // namespace burnish
