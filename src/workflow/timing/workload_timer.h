#pragma once

#include <optional>
#include <string>
#include <vector>

#include "measure/timing.h"
#include "runtime/runner.h"
#include "workflow/reports/report.h"

namespace burnish {

/// A Contender for one runner, in this process or a worker: it times a workload's call, or its steps where it has some.
class WorkloadTimer {
 public:
  /// `runner` must outlive this.
  WorkloadTimer(const Runner& runner, Workload workload, std::vector<std::string> outputs);

  std::vector<double> operator()(int repeats);

  /// The medians of all runs so far. Absent where there are no steps.
  std::optional<GenerationSpeed> speed() const;

 private:
  const Runner& runner_;
  Workload workload_;
  std::vector<std::string> outputs_;
  Timing prompts_;
  Timing decoding_;
};

}  // namespace burnish
