#include "workflow/job/stored_work.h"

#include <algorithm>

#include "base/atomic_file.h"
#include "base/codec.h"
#include "base/disk_space.h"
#include "base/interrupt.h"
#include "base/mapped_file.h"
#include "workflow/cache/report_bytes.h"
#include "workflow/cache/upkeep.h"
#include "workflow/sources/onnx_input.h"

namespace burnish {
namespace {

namespace fs = std::filesystem;

constexpr const char* kRecord = "report";
constexpr std::string_view kFiles = "files/";

void add_data(CacheKey& key, const Cache& cache, const DataSource& data) {
  key.add(data.path.filename(), to_bytes(data.columns), data.label_column);
  if (data.empty()) return;
  if (!fs::is_directory(data.path)) return static_cast<void>(key.add(cache.content_of(data.path)));
  std::map<fs::path, std::string> files;
  for (const auto& each :
       fs::recursive_directory_iterator(data.path, fs::directory_options::follow_directory_symlink)) {
    if (each.is_regular_file()) files[each.path().lexically_relative(data.path)] = cache.content_of(each.path());
  }
  for (const auto& [name, content] : files) key.add(name, content);
}

void add_options(CacheKey& key, const Cache& cache, const BuildOptions& options) {
  // The first few only say where things are.
  const auto& [model, output, revision, task, adapter, target, arch, precision, onnx_form, calibration, keep_io_types,
               keep_operators, keep_nodes, data, max_loss, shape, workload, threads, timeout_seconds, max_memory, check,
               skip_padding, encoders_only] = options;
  key.add(task, adapter, target, arch, precision, onnx_form, calibration, keep_io_types, to_bytes(keep_operators),
          to_bytes(keep_nodes), to_bytes(shape), to_bytes(workload), threads, timeout_seconds, max_memory, check,
          skip_padding, encoders_only);
  for (const LossLimit& limit : max_loss) key.add(limit.output, limit.loss);
  add_data(key, cache, data);
}

// A crash, a hang or a check that had no room may not happen again.
bool is_final(const Report& report, bool device_is_absent) {
  const auto is_settled = [&](const Candidate& each) {
    return each.status != Status::kFailed && (each.status != Status::kUnverified || device_is_absent);
  };
  return report.ok && std::ranges::all_of(report.candidates, is_settled) &&
         std::ranges::all_of(report.parts, [&](const Report& part) { return is_final(part, device_is_absent); });
}

void rename(Report& report, const BuildOptions& options) {
  report.model = options.model;
  report.revision = options.revision;
  report.output = options.output;
  for (Report& part : report.parts) rename(part, options);
}

void unless_it_fails(Progress& progress, FunctionRef<void()> work) {
  try {
    work();
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception& error) {
    progress.step(text("going on without the cache: {}", error.what()));
  }
}

}  // namespace

StoredWork::StoredWork(Host& host, const Project& project, const BuildOptions& options, const CacheOptions& cache,
                       Progress& progress)
    : options_(options),
      progress_(progress),
      trims_(cache.folder.empty()),
      device_is_absent_(!project.parts.front().device.absence.empty()) {
  // With nothing measured, making the files takes no longer than copying them.
  if (!options.check) return;
  unless_it_fails(progress, [&] {
    const Cache& opened = cache_.emplace(host, cache, progress);
    const fs::path runtime = host.onnxruntime_library();
    CacheKey key =
        opened.key("optimize", opened.content_of(project.source_files), machine_identity(), host.can_tokenize(),
                   fs::exists(runtime) ? opened.content_of(runtime) : "", project.parts.front().device.absence);
    for (const SideFile& file : project.side_files)
      key.add(file.name, file.source.empty() ? file.contents : opened.content_of(file.source));
    add_options(key, opened, options);
    digest_ = key.digest();
  });
  if (digest_.empty()) cache_.reset();
}

std::optional<Report> StoredWork::recall(const std::string& part, OutputFolder& output) {
  const std::optional<CacheEntry> entry = cache_ ? cache_->find(digest_for(part)) : std::nullopt;
  starts_[part] = {output.staged(), progress_.warnings().size()};
  steps_.clear();
  if (!entry) return std::nullopt;
  progress_.step("taking the result from the cache");
  for (const auto& [name, content] : entry->files) {
    if (name.starts_with(kFiles)) copy_contents(entry->folder / name, output.stage(name.substr(kFiles.size())));
  }
  Report report = report_from_bytes(read_file(entry->folder / kRecord));
  progress_.set_topic("");  // The warnings have theirs.
  for (const std::string& warning : report.warnings) progress_.warn(warning);
  rename(report, options_);
  if (part.empty()) report.notes.emplace_back("The result and its measurements are an earlier run's, from the cache.");
  return report;
}

void StoredWork::remember(const std::string& part, const Report& report, OutputFolder& output) {
  if (!cache_ || !is_final(report, device_is_absent_)) return;
  const Start& start = starts_.at(part);
  std::vector<fs::path> names = output.staged();
  std::erase_if(names, [&](const fs::path& name) { return std::ranges::binary_search(start.staged, name); });
  int64_t bytes = 0;
  for (const fs::path& name : names) bytes += static_cast<int64_t>(fs::file_size(output.stage(name)));
  Report stored = report;
  stored.warnings.assign(progress_.warnings().begin() + static_cast<int64_t>(start.warnings),
                         progress_.warnings().end());

  unless_it_fails(progress_, [&] {
    for (const auto& [other, unused] : starts_) {
      if (part.empty() && !other.empty()) cache_->remove(digest_for(other));
    }
    for (const std::string& step : std::exchange(steps_, {})) cache_->remove(digest_of_step(step));
    // The parts that are still to come need room too.
    check_disk_space(cache_->folder(), 2 * bytes);
    const std::string description =
        text("{}{}{} for {}", options_.model, part.empty() ? "" : ", ", part, report.target);
    cache_->get(digest_for(part), {"optimize", description}, [&](const fs::path& folder) {
      for (const fs::path& name : names) {
        check_interrupt();
        fs::create_directories((folder / kFiles / name).parent_path());
        fs::copy_file(output.stage(name), folder / kFiles / name);
      }
      write_file(folder / kRecord, report_to_bytes(stored));
    });
    if (trims_) trim_unnamed_cache();
  });
}

std::optional<fs::path> StoredWork::recall_step(const std::string& name) {
  const std::optional<CacheEntry> entry = cache_ ? cache_->find(digest_of_step(name)) : std::nullopt;
  if (!entry) return std::nullopt;
  steps_.insert(name);
  return entry->folder;
}

void StoredWork::remember_step(const std::string& name, int64_t bytes, Cache::Maker make) {
  if (!cache_) return;
  unless_it_fails(progress_, [&] {
    // The steps that are still to come need room too.
    check_disk_space(cache_->folder(), 4 * bytes);
    cache_->get(digest_of_step(name), {"optimize", text("{}, {}", options_.model, name)}, make);
    steps_.insert(name);
  });
}

}  // namespace burnish
