#pragma once

// The results of `run` and `optimize`, kept by what they depend on. docs/cache.md gives the layout.

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "base/file_lock.h"
#include "base/function_ref.h"
#include "base/user_cache.h"
#include "workflow/cache/key.h"
#include "workflow/host/host.h"
#include "workflow/host/progress.h"

namespace burnish {

struct CacheOptions {
  /// Empty means `usual_cache_folder`.
  std::filesystem::path folder;
  /// What earlier runs stored is made again.
  bool fresh = false;
};

struct CacheEntry {
  std::filesystem::path folder;
  /// The `content_of` each file, by its name in the folder.
  std::map<std::string, std::string> files;
  /// An earlier run made it.
  bool reused = false;
};

/// What `burnish cache` says of an entry.
struct CacheLabel {
  std::string kind;
  std::string description;
};

/// One run's use of a cache, which any number of runs may share. An entry appears whole or not at all, is checked
/// against its checksums before it is used, and is not pruned while a run that may have used it is alive.
class Cache {
 public:
  using Maker = FunctionRef<void(const std::filesystem::path& folder)>;

  /// Fails when the folder cannot be written. `progress` must outlive this.
  Cache(Host& host, const CacheOptions& options, Progress& progress);

  const std::filesystem::path& folder() const { return folder_; }
  /// Of the running Burnish: its version, and its code.
  const std::string& build() const { return build_; }

  /// A file's size and checksum. That of a very large one is remembered until the file changes.
  std::string content_of(const std::filesystem::path& file) const;
  /// Of the files' contents and of their names, but not of where they are.
  std::string content_of(std::span<const std::filesystem::path> files) const;

  template <class... Parts>
  CacheKey key(const Parts&... parts) const {
    return CacheKey(build_, parts...);
  }

  /// Absent, too, when it is damaged.
  std::optional<CacheEntry> find(const std::string& digest);
  /// Finds the entry, or has `make` fill an empty folder that becomes it. Another run that wants the same one waits.
  /// With `fresh`, one that an earlier run made does not count.
  CacheEntry get(const std::string& digest, const CacheLabel& label, Maker make, bool fresh = false);
  /// Takes in the folder of an entry of another cache, which is moved or copied.
  void adopt(const std::string& digest, const std::filesystem::path& folder);
  void remove(const std::string& digest);
  /// Those of the entries that this run has made or checked.
  std::vector<std::string> digests() const;

 private:
  std::optional<CacheEntry> read_entry(const std::string& digest);
  void write_manifest(const std::filesystem::path& folder, const CacheLabel& label, CacheEntry& entry) const;

  std::filesystem::path folder_;
  bool fresh_;
  Progress& progress_;
  std::unique_ptr<FileLock> presence_;
  std::string build_;
  /// Those that this run has made or checked.
  std::map<std::string, CacheEntry> known_;
  std::set<std::string> reported_damaged_;
};

}  // namespace burnish
