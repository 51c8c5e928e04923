#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "formats/onnx/writer.h"
#include "measure/judge.h"
#include "measure/timing.h"
#include "workflow/candidates/failing_fusions.h"
#include "workflow/job/forms.h"
#include "workflow/job/launcher.h"
#include "workflow/job/subject.h"
#include "workflow/lossy/exam.h"
#include "workflow/sources/source.h"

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
  /// Why its answers are the emulator's; else empty.
  std::string absence() const;
  /// Moves its files into `place` in the output, or copies them where they are the user's.
  void deliver(OutputFolder& output, const std::filesystem::path& place);
  bool deliverable() const { return standing() && !files.empty() && !(names_of_copies && names_of_copies->empty()); }

  Form form;
  /// It gives right values, and so runs on the CPU whatever the target is.
  bool is_witness = false;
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
  /// `subject` must outlive this.
  Workshop(Host& host, const Subject& subject, std::filesystem::path scratch);

  /// From now on an ONNX file holds only what the target allows.
  void hold_to_target() { holds_to_target_ = true; }
  /// A file that starts on a device first makes these calls. Where one fails, or is far from any answers that it has,
  /// the file is written again with the fused operators to blame decomposed.
  void set_trial_calls(std::vector<AnsweredProbe> calls) { trial_calls_ = std::move(calls); }

  /// Empty when there is no ONNX Runtime that loads.
  const std::string& onnxruntime_version() const { return launcher_.onnxruntime_version(); }

  /// Why candidates of this form will not be run, when `copies` of the graph's weights would be in memory; else empty.
  std::string reason_not_to_run(Form form, int copies) const;

  /// The subject with its large operators raised, which every lossy form starts from.
  Graph raised() { return forms_.of(Form::kEngine); }

  /// The subject, in the entrant's form. Fails where the engine cannot run what is for it.
  void write(Entrant& entrant);
  /// Gives an ONNX entrant the size that its files would have.
  void measure(Entrant& entrant);
  /// A graph that is in that form already.
  void write(Entrant& entrant, const Graph& graph);
  /// Gives it copies of files that were written for it before.
  void copy_in(Entrant& entrant, std::span<const std::filesystem::path> files);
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
  std::filesystem::path new_folder();
  Graph suited(const Entrant& entrant, const Graph& graph) const;
  OnnxWriteOptions onnx_options(const Graph& graph) const;
  std::optional<DeviceFault> try_on_device(Entrant& entrant) const;
  void start_with_retries(Entrant& entrant, const Graph& graph);

  const Subject& subject_;
  Launcher launcher_;
  Forms forms_;
  bool has_randomness_;
  bool holds_to_target_ = false;
  std::vector<AnsweredProbe> trial_calls_;
  std::filesystem::path scratch_;
  int written_ = 0;
};

}  // namespace burnish
