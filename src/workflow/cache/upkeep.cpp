#include "workflow/cache/upkeep.h"

#include <chrono>
#include <nlohmann/json.hpp>

#include "base/environment.h"
#include "base/json.h"
#include "runtime/kept_results.h"
#include "workflow/cache/cache.h"
#include "workflow/cache/layout.h"

namespace burnish {
namespace {

namespace fs = std::filesystem;
using namespace cache_layout;
using Item = CacheListing::Item;
using Days = std::chrono::duration<double, std::chrono::days::period>;

// Entries come and go while they are looked at, so nothing here fails on one that is gone.
std::vector<fs::path> paths_in(const fs::path& folder) {
  std::error_code absent;
  return {fs::directory_iterator(folder, absent), fs::directory_iterator()};
}

int64_t size_of(const fs::path& path) {
  std::error_code gone;
  if (!fs::is_directory(fs::symlink_status(path, gone))) {
    const uintmax_t size = fs::file_size(path, gone);
    return gone ? 0 : static_cast<int64_t>(size);
  }
  int64_t bytes = 0;
  for (const fs::path& inner : paths_in(path)) bytes += size_of(inner);
  return bytes;
}

fs::file_time_type time_of(const fs::path& file) {
  std::error_code gone;
  const fs::file_time_type time = fs::last_write_time(file, gone);
  return gone ? fs::file_time_type::min() : time;
}

Item describe(const fs::path& entry) {
  Item item{.digest = entry.filename(), .kind = "damaged", .size_bytes = size_of(entry)};
  const auto used = std::max(time_of(entry / kManifest), time_of(entry));
  if (used != fs::file_time_type::min()) item.idle_days = Days(fs::file_time_type::clock::now() - used).count();
  try {
    const Json manifest = read_json(entry / kManifest);
    item.description = manifest.at("description");
    item.kind = manifest.at("kind");
  } catch (const std::exception& error) {
    item.description = error.what();
  }
  return item;
}

// Taking the lock of a run that was killed also removes it.
fs::file_time_type start_of_oldest_run(const fs::path& folder) {
  fs::file_time_type oldest = fs::file_time_type::max();
  for (const fs::path& lock : paths_in(folder / kRuns)) {
    if (!FileLock::try_to_take(lock)) oldest = std::min(oldest, time_of(lock));
  }
  return oldest;
}

// Under the lock that its maker takes. Returns false where that is held.
bool remove_entry(const fs::path& entries, const std::string& digest, bool only_debris) {
  const auto lock = FileLock::try_to_take(entries / text(".{}-lock", digest));
  if (!lock) return false;
  const fs::path staging = entries / text(".{}-staging", digest);
  fs::remove_all(staging);
  std::error_code gone;
  if (!only_debris) fs::rename(entries / digest, staging, gone);
  fs::remove_all(staging);
  return true;
}

void prune(const PruneOptions& options, CacheListing& listing) {
  const fs::path entries = listing.folder / kEntries;
  for (const fs::path& path : paths_in(entries)) {
    const std::string name = path.filename();
    const std::string digest = name.substr(1, name.find('-') - 1);
    if (name.starts_with('.') && is_digest(digest)) remove_entry(entries, digest, true);
  }
  const bool all = !options.most_days && !options.most_bytes;
  int64_t bytes = total_size(listing.entries);
  for (size_t index = listing.entries.size(); index-- > 0;) {
    const Item item = listing.entries[index];
    if (!all && item.kind != "damaged" && item.idle_days <= options.most_days.value_or(INFINITY) &&
        bytes <= options.most_bytes.value_or(bytes))
      continue;
    if (time_of(entries / item.digest / kManifest) >= start_of_oldest_run(listing.folder) ||
        !remove_entry(entries, item.digest, false)) {
      ++listing.in_use;
      continue;
    }
    bytes -= item.size_bytes;
    listing.removed.push_back(item);
    listing.entries.erase(listing.entries.begin() + static_cast<int64_t>(index));
  }
  for (const std::string_view folder : {std::string_view(kChecksums), kKeptCode, kKeptTuning}) {
    for (const fs::path& note : all ? paths_in(listing.folder / folder) : std::vector<fs::path>()) {
      if (is_digest(note.filename().native())) fs::remove(note);
    }
  }
}

Json json_of(const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) {
    list.push_back({{"key", item.digest},
                    {"kind", item.kind},
                    {"description", item.description},
                    {"size_bytes", item.size_bytes},
                    {"idle_days", item.idle_days}});
  }
  return list;
}

}  // namespace

int64_t total_size(const std::vector<Item>& items) {
  int64_t bytes = 0;
  for (const Item& item : items) bytes += item.size_bytes;
  return bytes;
}

CacheListing tend_cache(const PruneOptions& options) {
  CacheListing listing{fs::absolute(options.folder.empty() ? usual_cache_folder() : options.folder)};
  for (const fs::path& entry : paths_in(listing.folder / kEntries)) {
    if (is_digest(entry.filename().native())) listing.entries.push_back(describe(entry));
  }
  std::ranges::sort(listing.entries, {}, &Item::idle_days);
  if (options.prunes) prune(options, listing);
  return listing;
}

void trim_unnamed_cache() {
  if (environment_variable("BURNISH_CACHE").empty()) tend_cache({.prunes = true, .most_bytes = kUsualCacheBytes});
}

std::string document(const CacheListing& listing) {
  return format_json({{"ok", true},
                      {"folder", listing.folder.native()},
                      {"size_bytes", total_size(listing.entries)},
                      {"entries", json_of(listing.entries)},
                      {"removed", json_of(listing.removed)},
                      {"freed_bytes", total_size(listing.removed)},
                      {"in_use", listing.in_use}});
}

}  // namespace burnish
