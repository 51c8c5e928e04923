#include "workflow/workshop.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/machine.h"
#include "compiler/weight_layout.h"
#include "formats/onnx/writer.h"
#include "measure/weights.h"
#include "runtime/artifact.h"
#include "targets/lower.h"

namespace burnish {

namespace fs = std::filesystem;

Entrant::Entrant(Form form) : form(form) {
  constexpr std::array kNames = {"onnx", "onnx-fused", "engine"};
  candidate.name = kNames[static_cast<size_t>(form)];
  candidate.runtime = form == Form::kEngine ? "burnish" : "onnxruntime";
}

void Entrant::drop(Status status, std::string reason) {
  candidate.status = status;
  candidate.reason = std::move(reason);
  runner.reset();
}

void Entrant::attempt(FunctionRef<void()> work) {
  if (!standing()) return;
  try {
    work();
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception& error) {
    drop(Status::kFailed, error.what());
  }
}

void Entrant::deliver(OutputFolder& output) {
  for (const fs::path& file : files) {
    fs::rename(file, output.stage(file.filename()));
    candidate.files.push_back(file.filename());
  }
}

Workshop::Workshop(Host& host, const BuildOptions& options, fs::path scratch)
    : options_(options), host_(host), scratch_(std::move(scratch)) {
  try {
    onnxruntime_library_ = host.onnxruntime_library();
    if (onnxruntime_library_.empty()) fail("ONNX Runtime is not installed; Burnish's extra `cpu` brings it");
    onnxruntime_version_ =
        with_context("ONNX Runtime is not usable", [&] { return burnish::onnxruntime_version(onnxruntime_library_); });
  } catch (const Error& error) {
    onnxruntime_problem_ = error.what();
  }
}

std::string Workshop::reason_not_to_run(Form form, const Graph& graph, int copies) const {
  if (!options_.check) return "--no-check was given";
  const int64_t needed = copies * weight_bytes(graph);
  if (const int64_t available = available_memory(); needed > available) {
    return text("the check would need about {} MB of memory, and {} MB are free", needed / 1'000'000,
                available / 1'000'000);
  }
  return form == Form::kEngine ? "" : onnxruntime_problem_;
}

void Workshop::write(Entrant& entrant, const Model& model) {
  const fs::path folder = scratch_ / std::to_string(written_++);
  fs::create_directories(folder);
  if (entrant.form == Form::kEngine) {
    write_artifact(lay_out_weights(model), folder / kArtifactName);
    entrant.files = {folder / kArtifactName};
  } else {
    const Graph& graph = model.parts.front().graph;
    const bool fused = entrant.form == Form::kFusedOnnx;
    entrant.files = write_onnx(fused ? lower_for_target(graph, options_.target) : lower_to_plain_onnx(graph),
                               folder / kOnnxName, {.metadata = model.metadata});
    std::ranges::sort(entrant.files);
  }
  entrant.candidate.size_bytes = 0;
  for (const fs::path& file : entrant.files) *entrant.candidate.size_bytes += fs::file_size(file);
}

std::unique_ptr<Worker> Workshop::start(const Entrant& entrant, bool for_checking) const {
  // No probe reads every row of an embedding table.
  if (entrant.form == Form::kEngine) check_artifact_weights(entrant.files.front());
  const RunnerSpec spec{
      .file = entrant.files.front(),
      .engine = {.threads = options_.threads},
      .ort = {.library = onnxruntime_library_, .threads = options_.threads, .for_checking = for_checking}};
  return start_worker(spec, {host_.worker_executable(), std::chrono::duration<double>(options_.timeout_seconds)});
}

Judge::Opener Workshop::onnxruntime_opener() {
  return [this](const Graph& graph) -> std::unique_ptr<Runner> {
    Entrant copy(Form::kPlainOnnx);
    write(copy, {.parts = {{.graph = graph}}});
    return start(copy, true);
  };
}

}  // namespace burnish
