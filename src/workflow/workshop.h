#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "measure/judge.h"
#include "runners/worker.h"
#include "workflow/source.h"
#include "workflow/subject.h"

namespace burnish {

/// The ways to write a graph.
enum class Form : uint8_t { kPlainOnnx, kFusedOnnx, kEngine };

/// A candidate while the job works on it.
struct Entrant {
  explicit Entrant(Form form);

  /// It has neither failed nor been rejected.
  bool standing() const { return candidate.status == Status::kOk || candidate.status == Status::kUnverified; }
  void drop(Status status, std::string reason);
  /// Does `work` if it is standing. A failure there costs this entrant, and not the job.
  void attempt(FunctionRef<void()> work);
  /// Moves its files into the output.
  void deliver(OutputFolder& output);

  Form form;
  Candidate candidate;
  /// The model's own file is the first.
  std::vector<std::filesystem::path> files;
  /// Null while it is not being run.
  std::shared_ptr<Runner> runner;
};

/// Writes candidates into a scratch folder, and runs them from there in workers.
class Workshop {
 public:
  /// `options` must outlive this.
  Workshop(Host& host, const BuildOptions& options, std::filesystem::path scratch);

  /// Empty when there is no ONNX Runtime that loads.
  const std::string& onnxruntime_version() const { return onnxruntime_version_; }

  /// Why candidates of this form will not be run, when `copies` of the graph's weights would be in memory; else empty.
  std::string reason_not_to_run(Form form, const Graph& graph, int copies) const;

  void write(Entrant& entrant, const Model& model);
  /// One `for_checking` opens quickly, and is not fit to be timed.
  std::unique_ptr<Worker> start(const Entrant& entrant, bool for_checking) const;

  /// Runs a graph as plain ONNX on ONNX Runtime.
  Judge::Opener onnxruntime_opener();

 private:
  const BuildOptions& options_;
  Host& host_;
  std::filesystem::path scratch_;
  int written_ = 0;
  std::filesystem::path onnxruntime_library_;
  std::string onnxruntime_version_;
  std::string onnxruntime_problem_;
};

}  // namespace burnish
