#pragma once

#include "workflow/export/flags.h"
#include "workflow/job/subject.h"

namespace burnish {

/// A checkpoint as ONNX, in Optimum's layout. An ONNX file is only simplified, and a pair of decoders merged. It fails
/// and reports as the commands of build.h do.
Report export_onnx(Host& host, const BuildOptions& options, const ExportFlags& flags, Progress& progress);

}  // namespace burnish
