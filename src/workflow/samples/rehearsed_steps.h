#pragma once

// The calls that an encoder-decoder's decoders really get: over its encoder's results, with its own answers.
#include <filesystem>
#include <map>
#include <string>

#include "ir/model.h"
#include "workflow/host/progress.h"
#include "workflow/samples/samples.h"

namespace burnish {

struct StepWishes {
  /// Has the config.
  std::filesystem::path folder;
  /// Enough are wanted to calibrate and judge a lower precision by, and not only a few to check with.
  bool for_precision = false;
  int threads = 0;
};

/// `calls` has made-up ones for decoders of `model`, by their names. Replaces their samples by the steps of the
/// engine's greedy answers to the encoder's `sources`, or else warns that it could not.
void rehearse_steps(std::map<std::string, Calls>& calls, const Model& model, const Samples& sources,
                    const StepWishes& wishes, Progress& progress);

}  // namespace burnish
