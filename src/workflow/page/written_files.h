#pragma once

#include <string>
#include <vector>

#include "workflow/reports/report.h"

namespace burnish {

/// An ONNX file in a job's output. It points into the report.
struct WrittenOnnx {
  /// Its part's name, which is also a subfolder. Empty for a model of one part.
  std::string part;
  const Candidate* candidate;
  /// The part's own, or else the whole.
  const Report* report;

  /// In the output folder: of the model, and of another of its part's files.
  const std::string& path() const { return candidate->files.front(); }
  std::string path_of(std::string_view name) const;
};

/// In the order of the parts.
std::vector<WrittenOnnx> written_onnx(const Report& report);

bool has_file(const Report& report, const std::string& name);

/// Whether it, or any of its parts, is in a lower precision.
bool is_lossy(const Candidate& candidate);

/// Whether it was made for one of ONNX Runtime's providers other than the CPU's.
bool is_for_device(const Report& report);

}  // namespace burnish
