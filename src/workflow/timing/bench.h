#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "workflow/host/progress.h"
#include "workflow/reports/report.h"
#include "workflow/sessions/session.h"

namespace burnish {

struct BenchOptions {
  std::vector<std::string> models;
  SessionOptions session;
  DataSource data;
  /// The sizes to try for each dimension. Every combination is timed.
  std::map<std::string, std::vector<int64_t>> sweep;
};

/// One model on one workload.
struct BenchResult {
  std::string model;
  std::string runtime;
  std::string device;
  std::vector<Placement> placement;
  DimSizes sizes;
  std::vector<std::string> outputs;
  double latency_ms = 0;
  double spread = 0;
  double samples_per_second = 0;
  std::optional<GenerationSpeed> speed;
  /// Against the first model.
  double speedup = 1;
  /// Slowest first.
  std::vector<OperatorTime> profile;
};

struct Benchmark {
  /// By workload, and then by model.
  std::vector<BenchResult> results;
  Environment environment;
};

/// A call for each point of the options' sweep.
std::vector<Workload> workloads_for(Host& host, const Session& session, const BenchOptions& options,
                                    Progress& progress);

/// Times the models in turns, in this process.
Benchmark bench(Host& host, const BenchOptions& options, Progress& progress);

}  // namespace burnish
