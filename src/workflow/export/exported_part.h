#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "workflow/candidates/workshop.h"
#include "workflow/export/flags.h"
#include "workflow/samples/cases.h"

namespace burnish {

/// One part of a model on its way through `export`. Its right values are the engine's, or those of its ONNX file as it
/// was given. They are recorded, so that only one runtime holds the weights at a time.
class ExportedPart {
 public:
  /// All but `scratch` must outlive this.
  ExportedPart(Host& host, const Subject& subject, const ExportFlags& flags, std::filesystem::path scratch,
               Progress& progress);

  const Subject& subject() const { return subject_; }

  /// Chooses the calls to check. A given decoder with past goes on from those of the part `before` it.
  void choose_calls(const ExportedPart* before);
  /// Ready for the writer.
  Graph lowered();
  /// Runs the engine. Another thread may write the files meanwhile.
  void record_right_values();
  /// Each of the `files` must give the right values, or the part fails.
  void check(std::span<const std::filesystem::path> files);
  /// `files` are the output's names for those that count as this part's, which still lie in the folder `from`.
  Report conclude(std::span<const std::filesystem::path> files, const std::filesystem::path& from);

 private:
  bool is_checked() const { return result_.candidate.reason.empty(); }
  void run_given_file(const ExportedPart* before);
  Graph narrowed();
  std::unique_ptr<Runner> open_on_engine(const Graph& graph) const;
  void grade(Entrant& file);
  void compare_with_atol(const Entrant& file);

  Host& host_;
  const Subject& subject_;
  const ExportFlags& flags_;
  Progress& progress_;
  Workshop workshop_;
  Report report_;
  std::vector<Case> cases_;
  Entrant baseline_;
  /// Kept apart from `baseline_`, which a check may drop.
  std::shared_ptr<Runner> right_values_;
  Entrant result_;
};

}  // namespace burnish
