#pragma once

#include "workflow/host/host.h"
#include "workflow/output/output_folder.h"

namespace burnish {

/// The C library that was installed with this program. Fails where it is missing.
std::filesystem::path find_library(Host& host);

/// What `--emit library` adds to a folder.
std::vector<std::filesystem::path> library_files();

void stage_library(const std::filesystem::path& library, const std::string& example, OutputFolder& output);

}  // namespace burnish
