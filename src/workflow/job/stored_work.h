#pragma once

#include <optional>
#include <set>
#include <string>

#include "workflow/cache/cache.h"
#include "workflow/job/project.h"

namespace burnish {

/// What `optimize` has done before for the same model, options, data and machine. A cache that cannot be used costs
/// only time, so nothing here fails for it.
class StoredWork {
 public:
  /// `progress` must outlive this.
  StoredWork(Host& host, const Project& project, const BuildOptions& options, const CacheOptions& cache,
             Progress& progress);

  /// Stages the files of one part, or with no name of the whole, and repeats the warnings that came with them.
  std::optional<Report> recall(const std::string& part, OutputFolder& output);
  /// Stores what was staged for it and said since the last `recall`, unless another try might turn out better. The
  /// whole replaces the parts, and either replaces the steps that led to it.
  void remember(const std::string& part, const Report& report, OutputFolder& output);

  /// The folder of a step towards a result, which a run that was cut short has left.
  std::optional<std::filesystem::path> recall_step(const std::string& name);
  /// `make` writes about `bytes`.
  void remember_step(const std::string& name, int64_t bytes, Cache::Maker make);

 private:
  std::string digest_for(const std::string& part) const { return CacheKey(digest_, part).digest(); }
  std::string digest_of_step(const std::string& name) const { return CacheKey(digest_, "step", name).digest(); }

  struct Start {
    std::vector<std::filesystem::path> staged;
    size_t warnings = 0;
  };

  const BuildOptions& options_;
  Progress& progress_;
  bool trims_;
  bool device_is_absent_;
  std::optional<Cache> cache_;
  std::string digest_;
  std::map<std::string, Start> starts_;
  std::set<std::string> steps_;
};

}  // namespace burnish
