#pragma once

#include <string>
#include <vector>

#include "flows/drafts/draft.h"
#include "flows/examples.h"

namespace burnish::flows {

/// The calls that a lossy step learns from, and those that its loss is then measured on.
struct Specimens {
  std::vector<Batch> calibration;
  /// Others, unless there are too few.
  std::vector<Batch> held_out;
  bool realistic = false;
  /// Such as "32 samples of glue_mrpc".
  std::string description;
};

/// From the step's `data`, which may be null; else built-in text where it suits the model; else the piece's probes.
Specimens specimens_for(Host& host, const Draft& draft, const Piece& piece, const DataSet* data);

}  // namespace burnish::flows
