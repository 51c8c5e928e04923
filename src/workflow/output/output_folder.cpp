#include "workflow/output/output_folder.h"

#include <algorithm>
#include <list>
#include <sstream>

#include "base/atomic_file.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/mapped_file.h"

namespace burnish {

namespace fs = std::filesystem;

namespace {

// A line for each file that Burnish wrote: its fingerprint, a space and its name.
constexpr const char* kRecordFile = ".burnish-files";

// Tells an edited file from the one written, and survives copying, without reading gigabytes of weights.
std::string fingerprint(const fs::path& path) {
  const MappedFile file(path);
  const size_t length = std::min<size_t>(file.size(), 1 << 20);
  return text("{:016x}",
              hash_bytes(file.bytes().last(length), hash_bytes(file.bytes().first(length), file.bytes().size())));
}

bool stays_inside(const fs::path& name) {
  return !name.empty() && name.is_relative() && std::ranges::count(name, "..") == 0 && !name.native().contains('\n');
}

// The first of the folders that lead to `name` to be there as something else, such as a link; else empty.
fs::path false_folder(const fs::path& root, const fs::path& name) {
  fs::path folder = root;
  for (const fs::path& part : name.parent_path()) {
    const fs::file_status status = fs::symlink_status(folder /= part);
    if (fs::exists(status) && !fs::is_directory(status)) return folder;
  }
  return {};
}

bool is_plain_file(const fs::path& root, const fs::path& name) {
  return false_folder(root, name).empty() && fs::is_regular_file(fs::symlink_status(root / name));
}

void remove_empty_folders(const fs::path& root, fs::path name) {
  std::error_code not_empty;
  while (!(name = name.parent_path()).empty()) fs::remove(root / name, not_empty);
}

bool is_within(fs::path path, const fs::path& folder) {
  std::error_code ignored;
  for (; path.has_relative_path(); path = path.parent_path()) {
    if (fs::equivalent(path, folder, ignored)) return true;
  }
  return fs::equivalent(path, folder, ignored);
}

}  // namespace

OutputFolder::OutputFolder(fs::path folder, Progress& progress)
    : folder_(std::move(folder)),
      progress_(progress),
      staging_(folder_, ".burnish", progress),
      staged_(staging_.path() / "output") {
  fs::create_directory(staged_);
  if (!is_plain_file(folder_, kRecordFile)) return;
  std::istringstream lines(read_file(folder_ / kRecordFile));
  for (std::string mark, name; std::getline(lines, mark, ' ') && std::getline(lines, name);) {
    if (stays_inside(name) && is_plain_file(folder_, name)) earlier_.emplace(name, mark);
  }
}

void OutputFolder::claim(std::span<const fs::path> names) {
  for (const fs::path& name : names) check_free(name);
  for (const fs::path& name : names) {
    if (earlier_.contains(name) && !unchanged(name)) {
      progress_.warn(text("'{}' has changed since Burnish wrote it, and will be replaced", folder_ / name));
    }
  }
}

bool OutputFolder::would_stay(const fs::path& name) const {
  return fs::exists(fs::symlink_status(folder_ / name)) && !unchanged(name);
}

void OutputFolder::check_free(const fs::path& name) const {
  fs::path obstacle = false_folder(folder_, name);
  if (obstacle.empty()) {
    obstacle = folder_ / name;
    if (!fs::exists(fs::symlink_status(obstacle)) || (earlier_.contains(name) && is_plain_file(folder_, name))) return;
  }
  fail("'{}' is in the way, and Burnish did not write it; move it, or choose another output folder", obstacle);
}

bool OutputFolder::unchanged(const fs::path& name) const {
  if (!is_plain_file(folder_, name)) return false;
  const std::string mark = fingerprint(folder_ / name);
  const auto [first, last] = earlier_.equal_range(name);
  return std::any_of(first, last, [&](const auto& entry) { return entry.second == mark; });
}

fs::path OutputFolder::stage(const fs::path& name) {
  if (!stays_inside(name)) fail("the file '{}' would lie outside the output folder", name);
  fs::create_directories((staged_ / name).parent_path());
  return staged_ / name;
}

std::vector<fs::path> OutputFolder::staged() const {
  std::vector<fs::path> names;
  for (const auto& entry : fs::recursive_directory_iterator(staged_)) {
    if (entry.is_regular_file()) names.push_back(entry.path().lexically_relative(staged_));
  }
  std::ranges::sort(names);
  return names;
}

void OutputFolder::publish() {
  std::vector<fs::path> names = staged();
  std::ranges::stable_partition(names, [](const fs::path& name) { return name != kReportFile; });
  std::string record;
  for (const fs::path& name : names) {
    check_free(name);
    record += text("{} {}\n", fingerprint(staged_ / name), name);
  }
  std::string both_records = record;
  std::vector<fs::path> stale;
  // Freeing a large file takes long. Held open, the old ones are freed after the renames instead of between them.
  std::list<MappedFile> held;
  for (const auto& [name, mark] : earlier_) {
    if (!is_plain_file(folder_, name)) continue;
    both_records += text("{} {}\n", mark, name);
    held.emplace_back(folder_ / name);
    // An edited file that nothing replaces has become the user's.
    if (std::ranges::count(names, name) > 0 || !unchanged(name)) continue;
    if (keeps_ && keeps_(name)) {
      record += text("{} {}\n", mark, name);
    } else {
      stale.push_back(name);
    }
  }
  write_file(staging_.path() / kRecordFile, record);
  write_file(staging_.path() / "both", both_records);

  // From here nothing interrupts. A killed run leaves whole files that the record names, and no report beside a mix.
  fs::rename(staging_.path() / "both", folder_ / kRecordFile);
  for (const fs::path& name : names) fs::create_directories((folder_ / name).parent_path());
  if (std::ranges::count(names, kReportFile) > 0 || std::ranges::count(stale, kReportFile) > 0)
    fs::remove(folder_ / kReportFile);
  for (const fs::path& name : stale) fs::remove(folder_ / name);
  for (const fs::path& name : names) fs::rename(staged_ / name, folder_ / name);
  fs::rename(staging_.path() / kRecordFile, folder_ / kRecordFile);
  for (const fs::path& name : stale) remove_empty_folders(folder_, name);
}

bool is_output_folder(const fs::path& folder) { return is_plain_file(folder, kRecordFile); }

void discard_output(const fs::path& folder, Progress& progress) {
  if (!is_output_folder(folder) || fs::is_symlink(folder)) return;
  OutputFolder(folder, progress).publish();
  fs::remove(folder / kRecordFile);
  std::error_code not_empty;
  fs::remove(folder, not_empty);
}

void check_apart(const fs::path& input, const fs::path& output) {
  // A link inside the output counts, though what it points to may be elsewhere.
  const fs::path as_named = fs::absolute(input).lexically_normal();
  const fs::path place = fs::weakly_canonical(fs::absolute(output));
  if (is_within(as_named, place) || is_within(fs::weakly_canonical(fs::absolute(input)), place)) {
    fail("the output '{}' is or holds the input '{}'; choose another place", output, input);
  }
}

}  // namespace burnish
