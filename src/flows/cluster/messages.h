#pragma once

// What a cluster's driver and its nodes send each other. Files travel beside these, by
// python/burnish/_workflows/cluster.py.

#include <string>
#include <vector>

#include "flows/codec.h"
#include "flows/search/trial.h"

namespace burnish::flows {

struct Assignment {
  /// With the driver's paths. A node finds each below the folder of its bundle.
  Trial trial;
  /// The digests of two bundles of files: the input model's, and all others.
  std::string model_bundle;
  std::string data_bundle;
  /// Entries that the driver has, which are not sent back.
  std::vector<std::string> known_entries;
  bool fresh = false;
};

BURNISH_FIELDS(Trial, input, accelerator, limits, steps, metrics, data, evaluates_input, fresh_measurements)
BURNISH_FIELDS(Assignment, trial, model_bundle, data_bundle, known_entries, fresh)
BURNISH_FIELDS(StepResult, step, digest, stage, check, warnings, started, seconds, reused)
BURNISH_FIELDS(TrialResult, steps, measured, baseline, error, warnings, machine, node)

inline std::vector<Hook*> hooks_of(Trial& trial) {
  std::vector<Hook*> hooks;
  for (Metric& metric : trial.metrics) hooks.insert(hooks.end(), {&metric.of_model, &metric.of_predictions});
  for (DataSet& data : trial.data) hooks.push_back(&data.post_process);
  std::erase_if(hooks, [](const Hook* hook) { return hook->empty(); });
  return hooks;
}

/// Those of data, which the data bundle has all files of.
inline std::vector<std::filesystem::path*> data_folders_of(Trial& trial) {
  std::vector<std::filesystem::path*> folders;
  folders.reserve(trial.metrics.size() + trial.data.size());
  for (Metric& metric : trial.metrics) folders.push_back(&metric.data_dir);
  for (DataSet& data : trial.data) folders.push_back(&data.folder);
  return folders;
}

}  // namespace burnish::flows
