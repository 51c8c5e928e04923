#include "flows/steps/perform.h"

#include <algorithm>
#include <chrono>

#include "base/atomic_file.h"
#include "base/interrupt.h"
#include "base/mapped_file.h"
#include "flows/codec.h"
#include "flows/drafts/loading.h"
#include "flows/drafts/storing.h"
#include "flows/steps/kind.h"

namespace burnish::flows {

/// What an entry holds beside the model.
struct StepRecord {
  /// With paths that start at the entry. Of one that keeps its input's files, only the attributes count.
  Stage stage;
  bool keeps_files = false;
  Check check;
  std::vector<std::string> warnings;
  double seconds = 0;
};

BURNISH_FIELDS(StepRecord, stage, keeps_files, check, warnings, seconds)

namespace {

namespace fs = std::filesystem;
using Gives = StepKind::Gives;

constexpr const char* kRecordFile = "record";
constexpr const char* kModelFolder = "model";

double seconds_since_1970() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

StepRecord record_in(const CacheEntry& entry) { return from_bytes<StepRecord>(read_file(entry.folder / kRecordFile)); }

void make(const Workplace& place, const Step& step, const Stage& input, const DataSet* data, const fs::path& folder) {
  const double started = seconds_since_1970();
  const StepKind& kind = step_kind(step.type);
  StepWork work{place, step.options, input, data, folder / kModelFolder};
  Draft before = load_draft(place.host, input, place.progress, work.warnings);
  // A step that only marks a checkpoint leaves these to the one that builds it.
  if (kind.gives == Gives::kAttributes) work.warnings.clear();
  if (kind.gives != Gives::kAttributes || kind.is_timed) supply_missing_probes(place, before, data);
  Draft after = before;
  after.keeps_files = kind.gives == Gives::kAttributes;
  if (after.keeps_files) after.attributes = input.attributes;
  if (kind.gives == Gives::kOnnx) after.format = Format::kOnnx;
  kind.apply(work, after);
  after.note_input_names();

  StepRecord record{.stage = {.attributes = after.attributes}, .keeps_files = after.keeps_files};
  if (!after.keeps_files) write_pieces(after, work.folder, place.venue.target(), step.options, work.warnings);
  if (!after.keeps_files || kind.is_timed) {
    place.progress.minor_step("checking it");
    record.check = verify_step(place, before, after, data, folder / "scratch");
    fs::remove_all(folder / "scratch");
  }
  if (!after.keeps_files) record.stage = finish_stage(after, work.folder, folder / "probes");
  move_paths(record.stage, [&](const fs::path& path) { return path.lexically_relative(folder); });
  if (const Check& check = record.check; check.loss > check.budget) {
    work.warn("its loss is {:.2g}, which is over the usual budget of {}", *check.loss, *check.budget);
  }
  record.warnings = std::move(work.warnings);
  record.seconds = seconds_since_1970() - started;
  write_file(folder / kRecordFile, to_bytes(std::move(record)));
}

std::string digest_of(const Workplace& place, const Step& step, const Stage& input, const DataSet* data) {
  const StepKind& kind = step_kind(step.type);
  CacheKey key = place.cache.key("step", step.type, input.fingerprint(), place.venue.identity(),
                                 place.host.can_tokenize(), data != nullptr ? data->fingerprint : "");
  Field::Members options = step.options.members();
  std::ranges::sort(options, {}, [](const auto& option) { return option.first; });
  for (const auto& [name, value] : options) key.add(name, value.dump());
  if (kind.is_timed) key.add(machine_identity(), place.venue.limits().threads);
  return key.digest();
}

}  // namespace

Step settled(Step step, const Accelerator& accelerator, std::vector<std::string>& warnings) {
  const StepKind& kind = step_kind(step.type);
  if (kind.settle != nullptr) kind.settle(step.options, accelerator, warnings);
  return step;
}

std::vector<Step> with_conversions(std::vector<Step> steps, bool starts_as_onnx) {
  const Step conversion{
      .name = "conversion", .type = std::string(kConversion), .spelled_type = std::string(kConversion)};
  bool is_finished = starts_as_onnx;
  bool has_own_files = false;
  for (auto step = steps.begin(); step != steps.end(); ++step) {
    const StepKind& kind = step_kind(step->type);
    if (kind.needs_onnx && !is_finished) step = std::next(steps.insert(step, conversion));
    has_own_files = has_own_files || (kind.needs_onnx && !is_finished) || kind.gives != Gives::kAttributes;
    is_finished = is_finished || kind.needs_onnx || kind.gives >= Gives::kOnnx;
  }
  if (!is_finished) {
    steps.push_back(conversion);
  } else if (!has_own_files) {
    steps.insert(steps.begin(), conversion);
  }
  return steps;
}

Stage stage_in(const CacheEntry& entry, const Stage& input) {
  StepRecord record = record_in(entry);
  Stage stage = record.keeps_files ? input : record.stage;
  stage.attributes = record.stage.attributes;
  if (record.keeps_files) return stage;
  move_paths(stage, [&](const fs::path& path) { return entry.folder / path; });
  CacheKey contents;
  for (const auto& [name, content] : entry.files) {
    if (name != kRecordFile) contents.add(name, content);
  }
  stage.contents = contents.digest();
  return stage;
}

StepResult perform(const Workplace& place, const Step& step, const Stage& input, const DataSet* data) {
  StepResult result{.step = step, .digest = digest_of(place, step, input, data), .started = seconds_since_1970()};
  try {
    const CacheEntry entry =
        place.cache.get(result.digest, {"pass", text("{} for {}", step.type, place.venue.accelerator().label())},
                        [&](const fs::path& folder) {
                          place.progress.step(text("{} ({})", step.name, step.spelled_type));
                          make(place, step, input, data, folder);
                        });
    StepRecord record = record_in(entry);
    result.stage = stage_in(entry, input);
    result.check = std::move(record.check);
    result.warnings = std::move(record.warnings);
    result.seconds = record.seconds;
    result.reused = entry.reused;
    return result;
  } catch (const Interrupted&) {
    throw;
  } catch (const Rejection& rejection) {
    result.check = {Status::kRejected, rejection.what()};
  } catch (const std::bad_alloc&) {
    result.check = {Status::kFailed, "out of memory"};
  } catch (const std::exception& error) {
    check_interrupt();
    result.check = {Status::kFailed, error.what()};
  }
  result.seconds = seconds_since_1970() - result.started;
  return result;
}

}  // namespace burnish::flows
