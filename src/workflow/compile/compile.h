#pragma once

#include "workflow/compile/options.h"
#include "workflow/job/subject.h"

namespace burnish {

/// The engine's file: the output itself where that ends in `.burnish`, else in a folder with the side files, and with
/// the C library where that is asked for.
Report compile(Host& host, const BuildOptions& options, const CompileOptions& extras, Progress& progress);

}  // namespace burnish
