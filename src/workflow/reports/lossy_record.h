#pragma once

// What a report keeps of a lossy file, by which `verify` checks it later.
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "measure/loss.h"
#include "workflow/reports/report.h"
#include "workflow/reports/stored_probes.h"

namespace burnish {

std::string checksum_of(const std::filesystem::path& file);

/// One output over all the probes. They are pooled because a probe may give a single number, and that near zero.
class ProbeTally {
 public:
  explicit ProbeTally(const OutputRole& role) : role_(role), meter_(role.kind) {}

  void add(const Tensor& expected, const Tensor& actual, const Tensor* mask);

  const OutputRole& role() const { return role_; }
  /// The root mean square error, as a share of the output's own; for integers, the share that differ.
  double error() const;
  bool passes(double allowed) const;

 private:
  void add(double expected, double actual);

  const OutputRole& role_;
  LossMeter meter_;
  double wrong_ = 0;
  double whole_ = 0;
};

struct ProbeOutcome {
  /// One for each output that is no cache.
  std::vector<ProbeTally> tallies;
  double max_error = 0;
};

ProbeOutcome run_probes(const Runner& runner, std::span<const AnsweredProbe> probes, std::span<const OutputRole> roles,
                        const std::string& mask);

/// Fills the candidate's `checksums`.
void record_checksums(Candidate& candidate, std::span<const std::filesystem::path> files);
/// Fills its `probe_errors`.
void record_probe_errors(Candidate& candidate, const Runner& runner, std::span<const AnsweredProbe> probes,
                         const Report& report);

}  // namespace burnish
