#pragma once

// The results of the commands, for people to read.
#include <string>

#include "flows/command/run.h"
#include "workflow/cache/upkeep.h"
#include "workflow/doctor.h"
#include "workflow/generate.h"
#include "workflow/infer.h"
#include "workflow/inspect.h"
#include "workflow/reports/report.h"
#include "workflow/timing/bench.h"
#include "workflow/verify/verify.h"

namespace burnish {

std::string summary(const Report& report);
std::string summary(const Inference& inference);
std::string summary(const Generation& generation);
std::string summary(const Benchmark& benchmark);
std::string summary(const Diagnosis& diagnosis);
std::string summary(const Inspection& inspection);
std::string summary(const Verification& verification);
std::string summary(const flows::RunReport& report);
std::string summary(const CacheListing& listing);

}  // namespace burnish
