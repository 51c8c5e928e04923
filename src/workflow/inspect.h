#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "measure/flops.h"
#include "workflow/batch.h"

namespace burnish {

struct InspectOptions {
  std::string model;
  std::string revision;
  std::string task;
  DimSizes shape;
  /// The sizes to count FLOPs at.
  DimSizes workload;
};

struct Inspection {
  std::string model;
  /// "onnx", "checkpoint" or "burnish".
  std::string format;
  Signature signature;
  /// Null unless it comes from an ONNX file.
  std::shared_ptr<const Origin> origin;
  /// Those of subgraphs too.
  std::map<std::string, int64_t> operators;
  std::vector<std::string> missing_operators;
  int64_t parameters = 0;
  int64_t weight_bytes = 0;
  /// Of the model's own files.
  int64_t size_bytes = 0;
  DimSizes sizes;
  Flops flops;
  std::vector<std::string> notes;
};

/// Reads no weight.
Inspection inspect(Host& host, const InspectOptions& options);

}  // namespace burnish
