#pragma once

// The results of the commands, for people to read.
#include <string>

#include "workflow/bench.h"
#include "workflow/infer.h"
#include "workflow/report.h"

namespace burnish {

std::string summary(const Report& report);
std::string summary(const Inference& inference);
std::string summary(const Benchmark& benchmark);

}  // namespace burnish
