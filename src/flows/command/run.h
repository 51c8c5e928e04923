#pragma once

// `burnish run`.

#include <optional>
#include <string>
#include <vector>

#include "flows/configs/reader.h"
#include "flows/search/explore.h"
#include "workflow/job/subject.h"
#include "workflow/page/report_page.h"

namespace burnish::flows {

struct RunRequest {
  /// A file, or JSON itself.
  std::string config;
  Overrides overrides;
  bool dry_run = false;
  bool clean_cache = false;
  /// The address of a Ray cluster, or empty.
  std::string ray;
  Limits limits;
};

struct RunReport {
  Workflow workflow;
  bool dry_run = false;
  /// For each accelerator of a dry run, why it is not here; else empty.
  std::vector<std::string> absences;
  /// The extras that it needs and that are not installed.
  std::vector<std::string> missing_extras;
  std::vector<Exploration> explorations;
  /// In the output folder.
  std::vector<std::filesystem::path> files;
  std::vector<std::string> warnings;
  /// Of the workflow that is `optimize`, which has nothing else.
  std::optional<Report> optimization;

  /// Why some accelerator or flow has no model; else empty.
  std::string failure() const;
  bool ok() const { return optimization ? optimization->ok : failure().empty(); }
  /// That of the first accelerator that has one, where one that was verified comes first. Else null.
  const Attempt* best() const;
};

/// Fails on bad input, and on a workflow that cannot run, before any work.
RunReport run_workflow(Host& host, const RunRequest& request, Progress& progress);

/// The config of the workflow that `optimize` runs for these flags.
std::string config_of(const BuildOptions& options);

/// JSON.
std::string document(const RunReport& report);
/// A web page that needs no other file.
std::string report_page(const RunReport& report);

/// The values that a search tries, by option. Other steps that may take its place are under "type".
Field searched_options(const Step& step, const Flow& flow);
/// What tells it from other attempts, such as "per_channel=true quant_format=QDQ".
std::string describe_choices(const Attempt& attempt, const Workflow& workflow);
/// Such as "best", "misses a goal" or "failed".
std::string describe_standing(const Exploration& found, const Attempt& attempt);
/// As it would be run first for that accelerator.
std::vector<Step> planned_steps(const Workflow& workflow, const Flow& flow, const Accelerator& accelerator,
                                std::vector<std::string>& warnings);

}  // namespace burnish::flows
