#include "workflow/reports/lossy_record.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/hash.h"
#include "base/interrupt.h"
#include "base/mapped_file.h"
#include "measure/comparison.h"

namespace burnish {

namespace fs = std::filesystem;

std::string checksum_of(const fs::path& file) {
  constexpr int64_t kPieceBytes = 16 << 20;
  const MappedFile mapped(file);
  Hasher hasher;
  for (int64_t offset = 0; offset < mapped.size(); offset += kPieceBytes) {
    check_interrupt();
    const auto piece = mapped.range(offset, std::min(kPieceBytes, mapped.size() - offset));
    hasher.add(piece);
    mapped.release(piece);
  }
  return text("{:016x}", hasher.result());
}

void ProbeTally::add(const Tensor& expected, const Tensor& actual, const Tensor* mask) {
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

double ProbeTally::error() const {
  const double share = whole_ > 0 ? wrong_ / whole_ : wrong_;
  return role_.kind == OutputKind::kIntegers ? share : std::sqrt(share);
}

bool ProbeTally::passes(double allowed) const {
  if (error() <= allowed) return true;
  if (!std::isfinite(wrong_)) return false;
  // A near tie may fall the other way, and one among few is already over any budget.
  if (role_.kind == OutputKind::kIntegers && wrong_ <= 1) return true;
  // A CPU with real half-precision arithmetic is far less exact than one that widens, and still right.
  return meter_.mean() <= role_.budget;
}

void ProbeTally::add(double expected, double actual) {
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

ProbeOutcome run_probes(const Runner& runner, std::span<const AnsweredProbe> probes, std::span<const OutputRole> roles,
                        const std::string& mask) {
  ProbeOutcome outcome;
  for (const OutputRole& role : roles) {
    if (!role.is_cache()) outcome.tallies.emplace_back(role);
  }
  for (const AnsweredProbe& probe : probes) {
    check_interrupt();
    const std::vector<Tensor> answers = runner.run(in_types_of(runner, probe.inputs));
    for (ProbeTally& tally : outcome.tallies) {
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

void record_checksums(Candidate& candidate, std::span<const fs::path> files) {
  for (const fs::path& file : files) candidate.checksums[file.filename()] = checksum_of(file);
}

void record_probe_errors(Candidate& candidate, const Runner& runner, std::span<const AnsweredProbe> probes,
                         const Report& report) {
  if (probes.empty()) return;
  for (const ProbeTally& tally : run_probes(runner, probes, report.outputs, report.mask).tallies)
    candidate.probe_errors[tally.role().name] = tally.error();
}

}  // namespace burnish
