#pragma once

// The results of the commands, as files and `--json` give them.
#include <string>

#include "workflow/doctor.h"
#include "workflow/generate.h"
#include "workflow/infer.h"
#include "workflow/inspect.h"
#include "workflow/page/report_document.h"
#include "workflow/timing/bench.h"
#include "workflow/verify/verify.h"

namespace burnish {

/// JSON.
std::string document(const Inference& inference);
std::string document(const Generation& generation);
std::string document(const Benchmark& benchmark);
std::string document(const Diagnosis& diagnosis);
std::string document(const Inspection& inspection);
std::string document(const Verification& verification);
std::string error_document(const std::string& message);

}  // namespace burnish
