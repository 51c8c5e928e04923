#pragma once

#include <optional>

#include "workflow/job/stored_work.h"
#include "workflow/job/subject.h"

namespace burnish {

/// Makes, checks and times the candidates for one part, and stages the results in its place, with their probes and
/// settings. `samples` are absent for a model that cannot be fed.
Report hold_contest(Host& host, const Subject& subject, std::optional<Samples> samples, OutputFolder& output,
                    StoredWork& stored, Progress& progress);

}  // namespace burnish
