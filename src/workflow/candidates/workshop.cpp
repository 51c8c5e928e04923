#include "workflow/candidates/workshop.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/machine.h"
#include "compiler/weight_layout.h"
#include "ir/ops/device_copies.h"
#include "measure/weights.h"
#include "passes/settle_randomness.h"
#include "runtime/artifact.h"
#include "targets/lower.h"
#include "targets/refused.h"
#include "targets/violations.h"
#include "workflow/sources/obstacles.h"
#include "workflow/sources/onnx_input.h"
#include "workflow/sources/stored_precision.h"

namespace burnish {

namespace fs = std::filesystem;

namespace {

int64_t total_size(const std::vector<fs::path>& files) {
  int64_t bytes = 0;
  for (const fs::path& file : files) bytes += fs::file_size(file);
  return bytes;
}

}  // namespace

Entrant::Entrant(Form form) : form(form) {
  constexpr std::array kNames = {"onnx", "onnx-simplified", "onnx-fused", "engine"};
  candidate.name = kNames[static_cast<size_t>(form)];
  candidate.runtime = form == Form::kEngine ? "burnish" : "onnxruntime";
}

void Entrant::drop(Status status, std::string reason) {
  candidate.status = status;
  candidate.reason = std::move(reason);
  timing = {};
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

std::string Entrant::absence() const {
  const auto* on_device = dynamic_cast<const DeviceRunner*>(runner.get());
  return on_device != nullptr ? on_device->absence() : "";
}

void Entrant::deliver(OutputFolder& output, const fs::path& place) {
  for (size_t index = 0; index < files.size(); ++index) {
    const fs::path name = place / (names_of_copies ? names_of_copies->at(index) : files[index].filename());
    if (names_of_copies) {
      copy_contents(files[index], output.stage(name));
    } else {
      fs::rename(files[index], output.stage(name));
    }
    candidate.files.push_back(name);
  }
}

Workshop::Workshop(Host& host, const Subject& subject, fs::path scratch)
    : subject_(subject),
      launcher_(host, subject.options, subject.device),
      forms_(subject.graph(), subject.device.target),
      has_randomness_(burnish::has_randomness(subject.graph())),
      scratch_(std::move(scratch)) {}

std::string Workshop::reason_not_to_run(Form form, int copies) const {
  if (!subject_.options.check) return "--no-check was given";
  if (std::string obstacle = feeding_obstacle(subject_.graph()); !obstacle.empty()) return obstacle;
  const int64_t needed = copies * weight_bytes(subject_.graph());
  if (const int64_t available = available_memory(); needed > available) {
    return text("the check would need about {} MB of memory, and {} MB are free", needed / 1'000'000,
                available / 1'000'000);
  }
  // The emulator needs no ONNX Runtime.
  return form == Form::kEngine || !subject_.device.absence.empty() ? "" : launcher_.onnxruntime_problem();
}

void Workshop::write(Entrant& entrant) {
  entrant.candidate.precision = precision_of(subject_.graph());
  if (entrant.form == Form::kPlainOnnx && !subject_.given_files.empty()) {
    entrant.files = subject_.given_files;
    entrant.names_of_copies = subject_.given_names;
    entrant.candidate.size_bytes = total_size(entrant.files);
    entrant.candidate.nodes = subject_.rewrite->nodes_before;
    return;
  }
  const std::string obstacle = entrant.form == Form::kEngine ? engine_obstacle(subject_.graph()) : "";
  if (!obstacle.empty()) fail("{}", obstacle);
  write(entrant, forms_.of(entrant.form));
}

Graph Workshop::suited(const Entrant& entrant, const Graph& graph) const {
  if (!holds_to_target_ || entrant.form == Form::kEngine || entrant.is_witness) return graph;
  const Target& target = subject_.device.target;
  const std::vector<std::string>& failing = entrant.candidate.decomposed;
  Graph allowed = decompose_refused(graph, target, {failing.begin(), failing.end()});
  // The CPU's provider is here to speak for itself, and a bf16 file that it refuses may still be wanted.
  if (target.is_cpu()) return allowed;
  for (const auto& [node, op, reason, is_silent] : violations(allowed, target)) {
    // The writer spells a copy of a value of unknown type as an Identity.
    if (!ops::is_device_copy(op)) fail("{} cannot run {}: {}", target.name, op, reason);
  }
  return allowed;
}

OnnxWriteOptions Workshop::onnx_options(const Graph& graph) const {
  // An ONNX file keeps its own metadata.
  return graph.origin ? OnnxWriteOptions() : OnnxWriteOptions{.metadata = subject_.model.metadata};
}

void Workshop::measure(Entrant& entrant) {
  if (entrant.form == Form::kPlainOnnx && !subject_.given_files.empty()) return write(entrant);
  const Graph graph = suited(entrant, forms_.of(entrant.form));
  OnnxWriteOptions options = onnx_options(graph);
  options.node_count = &entrant.candidate.nodes.emplace();
  entrant.candidate.precision = precision_of(subject_.graph());
  entrant.candidate.size_bytes = onnx_size(graph, kOnnxName, options);
}

fs::path Workshop::new_folder() {
  fs::path folder = scratch_ / std::to_string(written_++);
  fs::create_directories(folder);
  return folder;
}

void Workshop::copy_in(Entrant& entrant, std::span<const fs::path> files) {
  const fs::path folder = new_folder();
  for (const fs::path& file : files) copy_contents(file, entrant.files.emplace_back(folder / file.filename()));
}

void Workshop::write(Entrant& entrant, const Graph& graph) {
  const fs::path folder = new_folder();
  // Its earlier files may be as large.
  if (!entrant.files.empty() && !entrant.names_of_copies) fs::remove_all(entrant.files.front().parent_path());
  entrant.files.clear();
  Candidate& candidate = entrant.candidate;
  if (entrant.form == Form::kEngine) {
    const Model model = subject_.with_graph(graph);
    write_artifact(subject_.device.gpu ? model : lay_out_weights(model), folder / kArtifactName);
    entrant.files = {folder / kArtifactName};
    candidate.nodes = node_count(graph);
  } else {
    const Graph allowed = suited(entrant, graph);
    std::vector<std::string> notes;
    OnnxWriteOptions options = onnx_options(allowed);
    options.notes = &notes;
    options.node_count = &candidate.nodes.emplace();
    entrant.files = write_onnx(allowed, folder / kOnnxName, options);
    std::ranges::sort(entrant.files);
    for (std::string& note : as_sentences(notes)) {
      if (std::ranges::count(entrant.notes, note) == 0) entrant.notes.push_back(std::move(note));
    }
    candidate.fused = fused_operators(allowed);
  }
  candidate.size_bytes = total_size(entrant.files);
}

std::unique_ptr<Worker> Workshop::start(const Entrant& entrant, bool for_checking) const {
  const fs::path& file = entrant.files.front();
  // No probe reads every row of an embedding table.
  if (entrant.form == Form::kEngine) check_artifact_weights(file);
  if (entrant.form == Form::kEngine || entrant.is_witness) return launcher_.on_cpu(file, for_checking);
  return launcher_.on_target(file, entrant.candidate.precision, for_checking);
}

void Workshop::start_for_comparing(Entrant& entrant, bool for_checking) {
  const bool may_rewrite = has_randomness_ || !trial_calls_.empty();
  start_for_comparing(entrant, may_rewrite ? forms_.of(entrant.form) : Graph(), for_checking);
}

void Workshop::start_for_comparing(Entrant& entrant, const Graph& graph, bool for_checking) {
  if (!trial_calls_.empty() && !entrant.is_witness) {
    start_with_retries(entrant, graph);
  } else if (!has_randomness_) {
    entrant.runner = start(entrant, for_checking);
  }
  if (!has_randomness_) return;
  Entrant settled(entrant.form);
  settled.is_witness = entrant.is_witness;
  settled.candidate = entrant.candidate;
  write(settled, settle_randomness(graph));
  entrant.runner = start(settled, true);
}

std::optional<DeviceFault> Workshop::try_on_device(Entrant& entrant) const {
  entrant.runner.reset();
  try {
    entrant.runner = start(entrant, false);
    std::optional<DeviceFault> fault = find_fault(*entrant.runner, trial_calls_, entrant.candidate.precision != "fp32");
    return entrant.absence().empty() ? fault : std::nullopt;
  } catch (const Error& error) {
    entrant.runner.reset();
    return DeviceFault{error.what()};
  }
}

void Workshop::start_with_retries(Entrant& entrant, const Graph& graph) {
  const std::optional<DeviceFault> fault = try_on_device(entrant);
  if (!fault) return;
  Candidate& candidate = entrant.candidate;
  const std::vector<std::string> earlier = candidate.decomposed;
  const auto retry = [&](const std::vector<std::string>& decomposed) {
    candidate.decomposed = earlier;
    candidate.decomposed.insert(candidate.decomposed.end(), decomposed.begin(), decomposed.end());
    write(entrant, graph);
    return try_on_device(entrant);
  };
  const auto fused = candidate.fused | std::views::keys;
  if (cure_by_decomposing(*fault, {fused.begin(), fused.end()}, retry)) {
    entrant.warnings.push_back(text("{} failed on the device, and was written again with {} decomposed: {}",
                                    candidate.name, join(candidate.decomposed), fault->message));
    return;
  }
  // Whether wrong answers are the device's doing, or only the model's noise, is for the check to say.
  if (fault->is_wrong_answer && candidate.decomposed != earlier) retry({});
  if (!fault->is_wrong_answer || !entrant.runner) fail("{}", fault->message);
}

Judge::Opener Workshop::onnxruntime_opener() {
  return [this](const Graph& graph) -> std::unique_ptr<Runner> {
    Entrant copy(Form::kPlainOnnx);
    copy.is_witness = true;
    write(copy, lower_to_plain_onnx(graph));
    return start(copy, true);
  };
}

}  // namespace burnish
