#pragma once

#include <memory>
#include <string>
#include <vector>

#include "flows/evaluation/evaluate.h"
#include "flows/steps/perform.h"

namespace burnish::flows {

/// One way through a flow, with all that it takes to make and measure it on any machine.
struct Trial {
  Stage input;
  Accelerator accelerator;
  Limits limits;
  /// With no choices left.
  std::vector<Step> steps;
  std::vector<Metric> metrics;
  std::vector<DataSet> data;
  /// The input model is measured too, on the same machine.
  bool evaluates_input = false;
  bool fresh_measurements = false;
};

struct TrialResult {
  /// Up to the first that failed.
  std::vector<StepResult> steps;
  Measurements measured;
  Measurements baseline;
  /// Why there is no result; else empty.
  std::string error;
  std::vector<std::string> warnings;
  /// Where it ran. The second is for a cluster.
  std::string machine;
  std::string node;

  /// That of the worst step.
  Status status() const;
  std::string reason() const;
  /// It must have no `error`.
  const Stage& stage() const { return *steps.back().stage; }
};

TrialResult run_trial(const Workplace& place, const Trial& trial);

/// Runs the trials of one accelerator, here or elsewhere.
class Dispatcher {
 public:
  virtual ~Dispatcher() = default;

  /// How many may have been started and not finished.
  virtual size_t capacity() const = 0;
  /// Why no trial will run on the accelerator itself; else empty.
  virtual std::string absence() const = 0;
  virtual void start(size_t ticket, Trial trial) = 0;
  /// Waits for any of those that were started.
  virtual std::pair<size_t, TrialResult> finish() = 0;
};

/// `host`, `cache` and `progress` must outlive the result.
std::unique_ptr<Dispatcher> local_dispatcher(Host& host, Cache& cache, const Accelerator& accelerator,
                                             const Limits& limits, Progress& progress);

}  // namespace burnish::flows
