#pragma once

#include "workflow/compile/options.h"
#include "workflow/job/subject.h"

namespace burnish {

struct HintsWanted {
  const BuildOptions& options;
  const CompileOptions& extras;
  const Device& device;
};

/// Writes a checked engine file again, with its device, its tuning and its compiled kernels, and says so in the report.
/// Where the device is here, fails unless the new file gives the answers of the old.
void add_hints(Host& host, const std::filesystem::path& file, const HintsWanted& wanted, Report& report,
               Progress& progress);

}  // namespace burnish
