#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "measure/noise_floor.h"
#include "workflow/verify/venue.h"

namespace burnish {

/// A part of a model that `verify` runs, and can run again with other outputs. Its random operators give stored values.
class Examinee {
 public:
  /// `venue` must outlive this.
  Examinee(const Venue& venue, std::string part);
  Examinee(const Examinee&) = delete;
  Examinee& operator=(const Examinee&) = delete;

  const Venue& venue() const { return venue_; }
  const Source& source() const { return source_; }
  std::string description() const { return venue_.describe(part_); }
  const Graph& graph() const { return graph_; }
  const std::map<std::string, std::string>& metadata() const { return venue_.model().metadata; }
  bool is_random() const { return is_random_; }
  const Runner& runner() const { return *runner_; }

  /// Those of `inputs` that it takes.
  Batch share_of(const Batch& inputs) const;
  /// The same model around another graph, on the same runtime.
  std::unique_ptr<Runner> open(const Graph& graph) const;
  /// Of the output of that name. The first call measures it, over `batches`, for all later ones.
  double noise_floor(const std::string& output, std::span<const NoiseFloor::Inputs> batches);

 private:
  const Venue& venue_;
  std::string part_;
  Source source_;
  Graph graph_;
  bool is_random_ = false;
  std::unique_ptr<Runner> runner_;
  std::vector<double> noise_floors_;
};

/// For an output of `graph` that is not as expected.
Mismatch mismatch_at_output(const Graph& graph, const std::string& output, const Tensor& expected,
                            const Tensor& actual);

/// The first of the inner values that the two share by name to differ by more than `tolerance`, if one does.
std::optional<Mismatch> first_inner_mismatch(const Examinee& expected, const Examinee& actual, const Batch& inputs,
                                             const std::string& output, double tolerance);

}  // namespace burnish
