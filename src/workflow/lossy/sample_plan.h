#pragma once

#include <optional>
#include <span>

#include "measure/taps.h"
#include "passes/precision/layers.h"
#include "workflow/lossy/exam.h"
#include "workflow/samples/sample_split.h"

namespace burnish {

/// Which samples each stage of choosing a precision sees. A larger model gets fewer, so that its run stays short.
class SamplePlan {
 public:
  /// `subject` and `samples` must outlive this.
  SamplePlan(const Subject& subject, const Samples& samples, std::span<const Layer* const> layers);

  SplitRecord record() const;
  /// There are so few samples that the stages share them.
  bool overlaps() const { return overlaps_; }
  /// Whether running the `quick` samples once for each layer would end in a reasonable time.
  bool affords_search() const { return affords_search_; }
  /// The share of a budget that selection may use, so that other samples stay inside it.
  double margin() const;

  BatchStream calibration() const;
  // The baseline answers each when it is first asked for.
  const Exam& selection(const Runner& baseline) { return exam(selection_, split_.selection, baseline); }
  /// A few of the selection's, to be run once for each layer.
  const Exam& quick(const Runner& baseline) { return exam(quick_, quick_samples_, baseline); }
  /// The same, with another runner's answers taken as right.
  Exam quick_against(const Runner& runner) const { return {subject_, samples_, quick_samples_, runner}; }
  const Exam& held_out(const Runner& baseline) { return exam(held_out_, split_.held_out, baseline); }

 private:
  const Exam& exam(std::optional<Exam>& place, std::span<const int64_t> indices, const Runner& baseline) const;

  const Subject& subject_;
  const Samples& samples_;
  SampleSplit split_;
  std::vector<int64_t> quick_samples_;
  bool overlaps_ = false;
  bool affords_search_ = true;
  std::optional<Exam> selection_;
  std::optional<Exam> quick_;
  std::optional<Exam> held_out_;
};

}  // namespace burnish
