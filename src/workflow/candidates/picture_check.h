#pragma once

#include "workflow/job/project.h"

namespace burnish {

/// Makes the baseline's picture again with the staged files of a whole candidate, and gives that its `picture_loss`.
/// Where it could not be made, the report says why.
void check_picture(Host& host, const Project& project, const Picture& expected, Candidate& whole, OutputFolder& output,
                   Report& report, Progress& progress);

}  // namespace burnish
