#pragma once

// The results of the commands, as files and `--json` give them.
#include <string>

#include "workflow/bench.h"
#include "workflow/infer.h"
#include "workflow/report.h"

namespace burnish {

/// JSON.
std::string document(const Report& report);
std::string document(const Inference& inference);
std::string document(const Benchmark& benchmark);
std::string error_document(const std::string& message);

/// A web page that needs no other file.
std::string report_page(const Report& report);

}  // namespace burnish
