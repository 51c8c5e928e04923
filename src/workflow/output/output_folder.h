#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "workflow/output/staging.h"

namespace burnish {

/// Present only beside a whole output.
constexpr const char* kReportFile = "report.json";

/// A folder that gets a job's files all at once, in place of Burnish's earlier output there. It keeps a record of what
/// Burnish wrote, and touches nothing else. Until `publish`, the earlier output stays as it is.
class OutputFolder {
 public:
  OutputFolder(std::filesystem::path folder, Progress& progress);

  /// For files that will not be published.
  std::filesystem::path scratch() const { return staging_.path() / "scratch"; }

  /// Says early what `publish` would: fails when someone else's file is in the way of one of these names, and warns
  /// where one was edited since Burnish wrote it.
  void claim(std::span<const std::filesystem::path> names);

  /// Whether a file of that name is there, and would stay if nothing replaced it.
  bool would_stay(const std::filesystem::path& name) const;

  /// The earlier files that `keeps` names stay, and remain Burnish's, unless a new one replaces them.
  void keep_earlier(std::function<bool(const std::filesystem::path& name)> keeps) { keeps_ = std::move(keeps); }

  /// Where to put the file that is to be published under `name`.
  std::filesystem::path stage(const std::filesystem::path& name);
  /// The names staged so far, sorted.
  std::vector<std::filesystem::path> staged() const;

  void publish();

 private:
  /// The fingerprints that a name may have: two, where a run was killed as it published.
  using Record = std::multimap<std::filesystem::path, std::string>;

  void check_free(const std::filesystem::path& name) const;
  bool unchanged(const std::filesystem::path& name) const;

  std::filesystem::path folder_;
  Progress& progress_;
  Staging staging_;
  std::filesystem::path staged_;
  Record earlier_;
  std::function<bool(const std::filesystem::path&)> keeps_;
};

/// Fails when `output` is `input` or holds it, by whatever links either is reached.
void check_apart(const std::filesystem::path& input, const std::filesystem::path& output);

/// Removes what Burnish wrote there, if anything, and then the folder if that leaves it empty.
void discard_output(const std::filesystem::path& folder, Progress& progress);

/// Whether a command of Burnish's wrote this folder as a whole.
bool is_output_folder(const std::filesystem::path& folder);

}  // namespace burnish
