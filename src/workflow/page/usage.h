#pragma once

#include <string>

#include "workflow/reports/report.h"

namespace burnish {

/// Python programs that load a job's result with the settings that it needs. Each is empty where it does not apply.
struct Programs {
  std::string burnish;
  std::string diffusers;
  std::string optimum;
  /// Needs only NumPy and ONNX Runtime, and also checks the stored probes.
  std::string onnxruntime;
};

Programs usage_of(const Report& report);

}  // namespace burnish
