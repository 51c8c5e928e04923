#include "workflow/verify_lossy.h"

#include <algorithm>
#include <cmath>

#include "base/folder.h"
#include "base/hash.h"
#include "base/interrupt.h"
#include "base/mapped_file.h"
#include "measure/comparison.h"
#include "workflow/output_folder.h"
#include "workflow/probe_limits.h"

namespace burnish {

namespace fs = std::filesystem;

namespace {

std::string checksum_of(const fs::path& path) {
  constexpr int64_t kPieceBytes = 16 << 20;
  const MappedFile file(path);
  Hasher hasher;
  for (int64_t offset = 0; offset < file.size(); offset += kPieceBytes) {
    check_interrupt();
    const auto piece = file.range(offset, std::min(kPieceBytes, file.size() - offset));
    hasher.add(piece);
    file.release(piece);
  }
  return text("{:016x}", hasher.result());
}

// One output over all the probes. They are pooled because a probe may give a single number, and that near zero.
class Tally {
 public:
  explicit Tally(const OutputRole& role) : role_(role), meter_(role.kind) {}

  void add(const Tensor& expected, const Tensor& actual, const Tensor* mask) {
    if (expected.shape != actual.shape) {
      wrong_ = INFINITY;
      return;
    }
    const Extents& shape = expected.shape;
    if (!role_.per_token || shape.rank() < 2 || (mask != nullptr && mask->shape != Extents{shape[0], shape[1]}))
      mask = nullptr;
    meter_.add(expected, actual, mask);
    for (int64_t index = 0; index < expected.count(); ++index) {
      if (mask != nullptr && mask->real_at(index / shape.count(2, shape.rank())) == 0) continue;
      add(expected.real_at(index), actual.real_at(index));
    }
  }

  const OutputRole& role() const { return role_; }

  /// The root mean square error, as a share of the output's own; for integers, the share that differ.
  double error() const {
    const double share = whole_ > 0 ? wrong_ / whole_ : wrong_;
    return role_.kind == OutputKind::kIntegers ? share : std::sqrt(share);
  }

  bool passes(double allowed) const {
    if (error() <= allowed) return true;
    if (!std::isfinite(wrong_)) return false;
    // A near tie may fall the other way, and one among few is already over any budget.
    if (role_.kind == OutputKind::kIntegers && wrong_ <= 1) return true;
    // A CPU with real half-precision arithmetic is far less exact than one that widens, and still right.
    return meter_.mean() <= role_.budget;
  }

 private:
  void add(double expected, double actual) {
    if (role_.kind == OutputKind::kIntegers) {
      wrong_ += expected != actual ? 1 : 0;
      whole_ += 1;
    } else if (std::isfinite(expected) && std::isfinite(actual)) {
      wrong_ += (actual - expected) * (actual - expected);
      whole_ += expected * expected;
    } else if (expected != actual) {
      wrong_ = INFINITY;
    }
  }

  const OutputRole& role_;
  LossMeter meter_;
  double wrong_ = 0;
  double whole_ = 0;
};

struct Outcome {
  std::vector<Tally> tallies;
  double max_error = 0;
};

Outcome run_probes(const Runner& runner, std::span<const AnsweredProbe> probes, std::span<const OutputRole> roles,
                   const std::string& mask) {
  Outcome outcome;
  for (const OutputRole& role : roles) {
    if (!role.is_cache()) outcome.tallies.emplace_back(role);
  }
  for (const AnsweredProbe& probe : probes) {
    check_interrupt();
    const std::vector<Tensor> answers = runner.run(in_types_of(runner, probe.inputs));
    for (Tally& tally : outcome.tallies) {
      const Tensor* expected = find_tensor(probe.outputs, tally.role().name);
      if (expected == nullptr) fail("the probes have no answer for the output '{}'", tally.role().name);
      const Tensor actual =
          Tensor::cast_of(answers[runner.signature().output_index(tally.role().name)], expected->dtype);
      tally.add(*expected, actual, find_tensor(probe.inputs, mask));
      outcome.max_error = std::max(outcome.max_error, compare(*expected, actual).error);
    }
  }
  return outcome;
}

}  // namespace

void record_checksums(Candidate& candidate, std::span<const fs::path> files) {
  for (const fs::path& file : files) candidate.checksums[file.filename()] = checksum_of(file);
}

void record_probe_errors(Candidate& candidate, const Runner& runner, std::span<const AnsweredProbe> probes,
                         const Report& report) {
  if (probes.empty()) return;
  for (const Tally& tally : run_probes(runner, probes, report.outputs, report.mask).tallies)
    candidate.probe_errors[tally.role().name] = tally.error();
}

bool has_checksum(const fs::path& folder, const StoredReport::Checksum& recorded, Verification& result) {
  const fs::path file = folder / recorded.file;
  if (is_file(file) && checksum_of(file) == recorded.value) return true;
  result.mismatch = {.message = text("'{}' is not the {} file that was measured: its checksum is not the one in {}",
                                     file, recorded.precision, kReportFile),
                     .part = recorded.file.parent_path()};
  return false;
}

void check_lossy_answers(const Examinee& model, const LossyRecord& record, std::span<const AnsweredProbe> probes,
                         Verification& result) {
  if (probes.empty()) return;
  const Outcome outcome = run_probes(model.runner(), probes, record.outputs, record.mask);
  result.calls += std::ssize(probes);
  result.max_error = std::max(outcome.max_error, result.max_error.value_or(0));
  const auto worst = std::ranges::max_element(outcome.tallies, {}, &Tally::error);
  for (const Tally& tally : outcome.tallies) {
    const std::string& name = tally.role().name;
    const auto recorded = record.candidate.probe_errors.find(name);
    const bool measured = recorded != record.candidate.probe_errors.end();
    const double allowed =
        allowed_probe_error(record.candidate, name, record.candidate.emulated && !model.venue().is_emulated());
    const std::string finding = text("{}, which is {}, the output '{}' is off by {:.2g} on the probes, and {}",
                                     model.description(), record.candidate.precision, name, tally.error(),
                                     measured ? text("was off by {:.2g} when it was {}", recorded->second,
                                                     record.candidate.emulated ? "emulated" : "written")
                                              : "was never run before");
    if (!tally.passes(allowed)) {
      result.mismatch = {"in " + finding, name};
      return;
    }
    if (&tally == &*worst) result.notes.push_back(text("In {}.", finding));
  }
}

Batch in_types_of(const Runner& runner, Batch inputs) {
  for (auto& [name, tensor] : inputs) {
    const auto port = std::ranges::find(runner.signature().inputs, name, &Port::name);
    if (port == runner.signature().inputs.end() || port->type.dtype == tensor.dtype) continue;
    if (is_floating(port->type.dtype) && is_floating(tensor.dtype)) tensor = Tensor::cast_of(tensor, port->type.dtype);
  }
  return inputs;
}

Workload in_types_of(const Runner& runner, Workload workload) {
  workload.inputs = in_types_of(runner, std::move(workload.inputs));
  for (Batch& step : workload.steps) step = in_types_of(runner, std::move(step));
  return workload;
}

}  // namespace burnish
