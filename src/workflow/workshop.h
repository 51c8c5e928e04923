#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "measure/judge.h"
#include "measure/timing.h"
#include "runners/worker.h"
#include "workflow/forms.h"
#include "workflow/lossy/exam.h"
#include "workflow/source.h"
#include "workflow/subject.h"

namespace burnish {

/// A candidate while the job works on it.
struct Entrant {
  explicit Entrant(Form form);

  /// It has neither failed nor been rejected.
  bool standing() const { return candidate.status == Status::kOk || candidate.status == Status::kUnverified; }
  bool is_lossy() const { return !candidate.method.empty(); }
  void drop(Status status, std::string reason);
  /// Does `work` if it is standing. A failure there costs this entrant, and not the job.
  void attempt(FunctionRef<void()> work);
  /// Moves its files into the output, or copies them where they are the user's.
  void deliver(OutputFolder& output);
  bool deliverable() const { return standing() && !files.empty() && !(names_of_copies && names_of_copies->empty()); }

  Form form;
  Candidate candidate;
  /// The model's own file is the first.
  std::vector<std::filesystem::path> files;
  /// Set where those are the user's own: their names in the output, or none where they cannot be a result.
  std::optional<std::vector<std::filesystem::path>> names_of_copies;
  /// What the writer had to say of them.
  std::vector<std::string> notes;
  /// What the user must be told if it becomes a result.
  std::vector<std::string> warnings;
  /// Of a lossy one, on the held-out samples.
  std::optional<Grade> grade;
  Timing timing;
  /// Null while it is not being run.
  std::shared_ptr<Runner> runner;
};

/// Writes candidates into a scratch folder, and runs them from there in workers.
class Workshop {
 public:
  /// `options` and `subject` must outlive this.
  Workshop(Host& host, const BuildOptions& options, const Subject& subject, std::filesystem::path scratch);

  /// Empty when there is no ONNX Runtime that loads.
  const std::string& onnxruntime_version() const { return onnxruntime_version_; }

  /// Why candidates of this form will not be run, when `copies` of the graph's weights would be in memory; else empty.
  std::string reason_not_to_run(Form form, int copies) const;

  /// The subject with its large operators raised, which every lossy form starts from.
  Graph raised() { return forms_.of(Form::kEngine); }

  /// The subject, in the entrant's form. Fails where the engine cannot run what is for it.
  void write(Entrant& entrant);
  /// A graph that is in that form already.
  void write(Entrant& entrant, const Graph& graph);
  /// One `for_checking` opens quickly, and is not fit to be timed.
  std::unique_ptr<Worker> start(const Entrant& entrant, bool for_checking) const;

  /// Gives the entrant a runner to compare answers with. Random operators give stored values there.
  void start_for_comparing(Entrant& entrant, bool for_checking);
  /// For one that was written from `graph`.
  void start_for_comparing(Entrant& entrant, const Graph& graph, bool for_checking);
  /// Whether those runners differ from the files.
  bool has_randomness() const { return has_randomness_; }

  /// Runs a graph as plain ONNX on ONNX Runtime.
  Judge::Opener onnxruntime_opener();

 private:
  const BuildOptions& options_;
  const Subject& subject_;
  Host& host_;
  Forms forms_;
  bool has_randomness_;
  std::filesystem::path scratch_;
  int written_ = 0;
  std::filesystem::path onnxruntime_library_;
  std::string onnxruntime_version_;
  std::string onnxruntime_problem_;
};

}  // namespace burnish
