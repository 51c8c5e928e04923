#pragma once

#include <memory>
#include <vector>

#include "flows/examples.h"
#include "flows/stage.h"
#include "flows/venue.h"

namespace burnish::flows {

/// A stage that has files of its own, ready to be measured.
class RunningModel {
 public:
  /// `place` and `stage` must outlive this. `settings` are laid over the stage's own.
  RunningModel(const Workplace& place, const Stage& stage, const Field& settings = {});

  /// Fails for a model of several parts that are no chain.
  const Runner& runner() const;
  Batch fitted(const Example& example) const;

  /// Chooses what `time` runs: the first of the `data` for each part that takes it, else inputs of the usual sizes.
  /// Returns their rows.
  int64_t prepare_timing(const DataSet* data, int64_t rows);
  /// The seconds of each of `repeats` calls of all parts.
  std::vector<double> time(int repeats) const;

 private:
  Batch usual_call(size_t index, int64_t rows) const;

  const Workplace& place_;
  const Stage& stage_;
  std::vector<std::unique_ptr<Worker>> workers_;
  std::vector<Batch> timed_calls_;
};

/// Whether its times here would be those of the accelerator, or of the runtime that it is for.
bool can_be_timed(const Venue& venue, const Stage& stage);

}  // namespace burnish::flows
