#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "measure/flops.h"
#include "workflow/calls/batch.h"
#include "workflow/target_check.h"

namespace burnish {

struct InspectOptions {
  std::string model;
  std::string revision;
  std::string task;
  std::string part;
  /// Empty to check against none.
  std::string target;
  std::string arch;
  /// Here and in `workload`, a name may start with a part's, as in "unet.height".
  DimSizes shape;
  /// The sizes to count FLOPs at.
  DimSizes workload;
};

struct Inspection {
  std::string model;
  /// Empty for a whole model.
  std::string part;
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
  /// Present where a target was named. That of a model with `parts` has their settings, and leaves the nodes to them.
  std::optional<TargetCheck> check;
  /// Of a model that has several. The counts above are then their totals, and there is no signature.
  std::vector<Inspection> parts;

  /// Whether no node would fail on the target.
  bool ok() const;
};

/// Reads no weight.
Inspection inspect(Host& host, const InspectOptions& options);

}  // namespace burnish
