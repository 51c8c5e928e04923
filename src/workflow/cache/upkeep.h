#pragma once

// `burnish cache`.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace burnish {

struct PruneOptions {
  /// Empty means the usual one.
  std::filesystem::path folder;
  /// Without this the entries are only listed. With it and no limit, all go.
  bool prunes = false;
  /// Those that have not been used for so long go.
  std::optional<double> most_days;
  /// Those that were used least lately go, until the rest fit.
  std::optional<int64_t> most_bytes;
};

struct CacheListing {
  struct Item {
    std::string digest;
    /// "damaged" for one with no manifest that can be read.
    std::string kind;
    std::string description;
    int64_t size_bytes = 0;
    double idle_days = 0;
  };

  std::filesystem::path folder;
  /// The most lately used first.
  std::vector<Item> entries;
  std::vector<Item> removed;
  /// How many were to go, and stay because a live run may be using them.
  int64_t in_use = 0;
};

int64_t total_size(const std::vector<CacheListing::Item>& items);

/// Touches nothing but Burnish's own entries, and what killed runs left of them.
CacheListing tend_cache(const PruneOptions& options);

/// Keeps a cache that nobody named within `kUsualCacheBytes`.
void trim_unnamed_cache();
constexpr int64_t kUsualCacheBytes = 20'000'000'000;

/// JSON.
std::string document(const CacheListing& listing);

}  // namespace burnish
