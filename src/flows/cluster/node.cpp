#include "flows/cluster/node.h"

#include <algorithm>

#include "base/atomic_file.h"
#include "base/mapped_file.h"
#include "flows/adapters.h"
#include "flows/cluster/messages.h"
#include "workflow/cache/upkeep.h"

namespace burnish::flows {
namespace {

namespace fs = std::filesystem;

Field describe_node(Host& host, const Field& accelerators, Progress& progress) {
  Field absences = Field::list();
  for (const Field& each : accelerators.items())
    absences.push(Venue(host, {each["device"].string(), each["provider"].string()}, {}).absence());
  return Field::object(
      {{"build", Cache(host, {}, progress).build()}, {"machine", machine_identity()}, {"absences", absences}});
}

void settle_in(Host& host, Assignment& assignment, Cache& bundles) {
  const auto root_of = [&](const std::string& digest) {
    return bundles
        .get(digest, {"bundle", "files of a cluster's driver"},
             [&](const fs::path& folder) {
               call_adapter(host, "ray_fetch", Field::object({{"bundle", digest}, {"folder", folder}}));
             })
        .folder;
  };
  const fs::path model_root = root_of(assignment.model_bundle);
  move_paths(assignment.trial.input, [&](const fs::path& path) { return model_root / path.relative_path(); });
  std::vector<fs::path*> others = data_folders_of(assignment.trial);
  for (Hook* hook : hooks_of(assignment.trial)) others.insert(others.end(), {&hook->script, &hook->script_dir});
  const fs::path data_root = root_of(assignment.data_bundle);
  for (fs::path* path : others) {
    if (!path->empty()) *path = data_root / path->relative_path();
  }
}

Field run_assignment(Host& host, const Field& request, Progress& progress) {
  auto assignment = from_bytes<Assignment>(read_file(request["assignment"].string()));
  trim_unnamed_cache();
  Cache bundles(host, {}, progress);
  settle_in(host, assignment, bundles);
  Cache cache(host, {.fresh = assignment.fresh}, progress);
  const Venue venue(host, assignment.trial.accelerator, assignment.trial.limits);
  const TrialResult result = run_trial({host, cache, venue, progress}, assignment.trial);
  write_file(request["result"].string(), to_bytes(result));
  Field entries = Field::object();
  for (const StepResult& step : result.steps) {
    if (step.stage && std::ranges::count(assignment.known_entries, step.digest) == 0)
      entries.set(step.digest, cache.find(step.digest)->folder);
  }
  return entries;
}

}  // namespace

std::string serve_cluster(Host& host, const std::string& request) {
  const Field fields = Field::parse(request);
  Progress progress(true);
  return (fields["assignment"].present() ? run_assignment(host, fields, progress)
                                         : describe_node(host, fields["accelerators"], progress))
      .dump();
}

}  // namespace burnish::flows
