#include "workflow/cache/cache.h"

#include <nlohmann/json.hpp>
#include <random>

#include "base/atomic_file.h"
#include "base/error.h"
#include "base/folder.h"
#include "base/hash.h"
#include "base/identity.h"
#include "base/interrupt.h"
#include "base/json.h"
#include "base/mapped_file.h"
#include "base/version.h"
#include "workflow/cache/layout.h"
#include "workflow/output/staging.h"

namespace burnish {
namespace {

namespace fs = std::filesystem;
using namespace cache_layout;

// A smaller file is read in a fraction of a second, and reading it shows damage that no stamp would.
constexpr int64_t kLeastRemembered = int64_t{1} << 30;

std::string read_checksum(const MappedFile& file) {
  constexpr int64_t kPiece = 32 << 20;
  Hasher hasher;
  for (int64_t done = 0; done < file.size(); done += kPiece) {
    check_interrupt();
    const auto piece = file.range(done, std::min(kPiece, file.size() - done));
    hasher.add(piece);
    file.release(piece);
  }
  return text("{} {:016x}", file.size(), hasher.result());
}

std::set<std::string> names_in(const fs::path& folder) {
  std::set<std::string> names;
  for (const auto& each : fs::recursive_directory_iterator(folder)) {
    if (!each.is_directory()) names.insert(each.path().lexically_relative(folder));
  }
  names.erase(kManifest);
  return names;
}

// A rename, so that no run finds half of an entry.
void put_in_place(const fs::path& made, const fs::path& place, const Staging& staging) {
  std::error_code absent;
  fs::rename(place, staging.path() / "replaced", absent);
  fs::rename(made, place);
}

}  // namespace

Cache::Cache(Host& host, const CacheOptions& options, Progress& progress)
    : folder_(fs::absolute(options.folder.empty() ? usual_cache_folder() : options.folder).lexically_normal()),
      fresh_(options.fresh),
      progress_(progress) {
  for (const char* name : {kEntries, kRuns, kChecksums}) {
    std::error_code error;
    fs::create_directories(folder_ / name, error);
    if (error) fail("cannot use '{}' as the cache: {}", folder_, error.message());
  }
  std::random_device random;
  while (!presence_) presence_ = FileLock::try_to_take(folder_ / kRuns / text("{:08x}{:08x}", random(), random()));
  build_ = text("{} {}", version(), content_of(host.worker_executable()));
}

std::string Cache::content_of(const fs::path& file) const {
  const std::string stamp = settled_file_stamp(file);
  const MappedFile mapped(file);
  if (mapped.size() < kLeastRemembered || stamp.empty()) return read_checksum(mapped);
  const fs::path note = folder_ / kChecksums / CacheKey(host_name(), stamp).digest();
  const auto sealed = [](const std::string& checksum) { return text("{}\n{:016x}", checksum, hash_text(checksum)); };
  const std::string noted = is_file(note) ? read_file(note) : "";
  std::string checksum = noted.substr(0, noted.find('\n'));
  if (noted == sealed(checksum)) return checksum;
  checksum = read_checksum(mapped);
  write_file(note, sealed(checksum));
  return checksum;
}

std::string Cache::content_of(std::span<const fs::path> files) const {
  CacheKey all;
  for (const fs::path& file : files) all.add(file.filename(), content_of(file));
  return all.digest();
}

std::optional<CacheEntry> Cache::read_entry(const std::string& digest) {
  CacheEntry entry{.folder = folder_ / kEntries / digest, .reused = true};
  std::error_code ignored;
  if (!fs::exists(entry.folder, ignored)) return std::nullopt;
  // First, so that it is not pruned while it is checked.
  fs::last_write_time(entry.folder / kManifest, fs::file_time_type::clock::now(), ignored);
  try {
    entry.files = read_json(entry.folder / kManifest).at("files");
    const auto is_sound = [&](const auto& file) {
      return content_of(entry.folder / contained_path(file.first)) == file.second;
    };
    if (std::ranges::equal(names_in(entry.folder), entry.files, {}, {}, [](const auto& file) { return file.first; }) &&
        std::ranges::all_of(entry.files, is_sound))
      return entry;
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): whatever is wrong, the cure is the same.
  }
  if (reported_damaged_.insert(digest).second)
    progress_.warn(text("the cache's entry {} is damaged, and is made again", digest));
  return std::nullopt;
}

std::optional<CacheEntry> Cache::find(const std::string& digest) {
  if (const auto found = known_.find(digest); found != known_.end()) return found->second;
  std::optional<CacheEntry> entry = fresh_ ? std::nullopt : read_entry(digest);
  if (entry) known_[digest] = *entry;
  return entry;
}

void Cache::write_manifest(const fs::path& folder, const CacheLabel& label, CacheEntry& entry) const {
  for (const std::string& name : names_in(folder)) entry.files[name] = content_of(folder / name);
  write_file(
      folder / kManifest,
      format_json(
          {{"kind", label.kind}, {"description", label.description}, {"burnish", version()}, {"files", entry.files}}));
}

CacheEntry Cache::get(const std::string& digest, const CacheLabel& label, Maker make, bool fresh) {
  const auto usable = [&]() -> std::optional<CacheEntry> {
    const std::optional<CacheEntry> entry = find(digest);
    return entry && fresh && entry->reused ? std::nullopt : entry;
  };
  if (std::optional<CacheEntry> entry = usable()) return std::move(*entry);
  const Staging staging(folder_ / kEntries, "." + digest, progress_);
  if (std::optional<CacheEntry> entry = usable()) return std::move(*entry);

  const fs::path made = staging.path() / "entry";
  fs::create_directory(made);
  make(made);
  CacheEntry entry{.folder = folder_ / kEntries / digest};
  write_manifest(made, label, entry);
  put_in_place(made, entry.folder, staging);
  return known_[digest] = entry;
}

void Cache::adopt(const std::string& digest, const fs::path& folder) {
  if (!is_digest(digest)) fail("'{}' is not the name of a cache's entry", digest);
  const Staging staging(folder_ / kEntries, "." + digest, progress_);
  if (find(digest)) return;
  const fs::path made = staging.path() / "entry";
  std::error_code other_disk;
  fs::rename(folder, made, other_disk);
  if (other_disk) fs::copy(folder, made, fs::copy_options::recursive);
  put_in_place(made, folder_ / kEntries / digest, staging);
  std::optional<CacheEntry> entry = read_entry(digest);
  if (!entry) fail("the entry {} was damaged on its way here", digest);
  entry->reused = false;
  known_[digest] = std::move(*entry);
}

void Cache::remove(const std::string& digest) {
  known_.erase(digest);
  const Staging staging(folder_ / kEntries, "." + digest, progress_);
  std::error_code absent;
  fs::rename(folder_ / kEntries / digest, staging.path() / "removed", absent);
}

std::vector<std::string> Cache::digests() const {
  std::vector<std::string> names;
  names.reserve(known_.size());
  for (const auto& [digest, entry] : known_) names.push_back(digest);
  return names;
}

}  // namespace burnish
