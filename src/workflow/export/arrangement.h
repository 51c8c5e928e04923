#pragma once

#include <string>
#include <vector>

#include "workflow/export/flags.h"
#include "workflow/job/project.h"

namespace burnish {

/// Gives the project the parts, inputs and outputs that the flags ask for. Fails on a flag that the model cannot
/// follow, and returns a note for each that changes nothing.
std::vector<std::string> arrange(Project& project, const ExportFlags& flags, Progress& progress);

/// Null when no part is written under that name.
const Subject* part_written_as(const Project& project, std::string_view file);

/// Without its folder.
std::string_view onnx_name(const Subject& part);

}  // namespace burnish
