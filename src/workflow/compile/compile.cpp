#include "workflow/compile/compile.h"

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "base/interrupt.h"
#include "base/mapped_file.h"
#include "runtime/artifact_layout.h"
#include "workflow/candidates/convert.h"
#include "workflow/compile/engine_gpu.h"
#include "workflow/compile/example.h"
#include "workflow/compile/hints.h"
#include "workflow/compile/library.h"
#include "workflow/sources/obstacles.h"
#include "workflow/sources/source.h"

namespace burnish {
namespace {

namespace fs = std::filesystem;

// A damaged one will do, as compiling again is the cure for that.
bool is_empty_or_artifact(const MappedFile& file) {
  const auto magic = std::as_bytes(std::span(artifact_layout::kMagic));
  return std::ranges::mismatch(file.bytes(), magic).in2 - magic.begin() == std::min(file.size(), std::ssize(magic));
}

void check_replaceable(const fs::path& file) {
  if (file.filename() == kArtifactName && is_output_folder(file.parent_path())) {
    fail("'{}' would not match the rest of the folder that Burnish wrote; name the folder, or another file", file);
  }
  if (!fs::exists(file) || (fs::is_regular_file(file) && is_empty_or_artifact(MappedFile(file)))) return;
  fail("'{}' is in the way, and is not a file that Burnish wrote; move it, or choose another name", file);
}

class Compilation {
 public:
  Compilation(Host& host, const BuildOptions& options, const CompileOptions& extras, Progress& progress)
      : host_(host), options_(options), extras_(extras), progress_(progress), device_(find_device(host, "cpu")) {
    device_.gpu = find_engine_gpu(extras.device, options);
    if (extras.tunes && device_.gpu && !device_.gpu->absence.empty())
      fail("--tune needs the device, and {}", device_.gpu->absence);
    if (extras.emits_library) library_ = find_library(host);
    project_ = prepare_project(host, options, device_, progress);
    for (Subject& subject : project_.parts) {
      const std::string obstacle = engine_obstacle(subject.graph());
      if (!obstacle.empty())
        fail("cannot compile '{}': {}; `optimize` still gives it an ONNX result", options.model, obstacle);
      look_for_patterns(subject);
    }
  }

  Report to_file() {
    const fs::path name = options_.output.filename();
    check_replaceable(options_.output);
    // Named after the file, so that others can be compiled into the same folder meanwhile.
    const Staging staging(options_.output.parent_path(), text(".burnish-{:x}", hash_text(name.native())), progress_);
    OutputFolder unpublished(staging.path(), progress_);
    if (extras_.tunes) stage_side_files(project_, {}, {}, unpublished);  // They say what sizes are typical.
    Report report = stage(unpublished);
    if (!report.ok) return report;
    check_interrupt();
    fs::rename(unpublished.stage(kArtifactName), options_.output);
    report.files = {name};
    for (Candidate& candidate : report.candidates) {
      if (candidate.files.empty()) continue;
      candidate.files = report.files;
      for (Candidate& part : candidate.parts) part.files = report.files;
    }
    return report;
  }

  Report to_folder() {
    OutputFolder output(options_.output, progress_);
    std::vector<fs::path> names = extras_.emits_library ? library_files() : std::vector<fs::path>();
    names.emplace_back(kArtifactName);
    stage_side_files(project_, std::move(names), {}, output);
    Report report = stage(output);
    publish(output, report);
    return report;
  }

 private:
  Report stage(OutputFolder& output) {
    supply_probes(host_, project_, options_, output.scratch(), progress_);
    if (extras_.emits_library) stage_library(library_, example_program(host_, project_), output);
    Report report = convert(Form::kEngine, host_, options_, project_, output, progress_);
    if (device_.gpu) {
      std::tie(report.target, report.arch, report.absence) =
          std::tie(device_.gpu->name, device_.gpu->target.arch, device_.gpu->absence);
      report.provider.clear();
    }
    if (report.ok && (device_.gpu || extras_.tunes))
      add_hints(host_, output.stage(kArtifactName), {options_, extras_, device_}, report, progress_);
    report.warnings = progress_.warnings();
    return report;
  }

  Host& host_;
  const BuildOptions& options_;
  const CompileOptions& extras_;
  Progress& progress_;
  Device device_;
  fs::path library_;
  Project project_;
};

}  // namespace

Report compile(Host& host, const BuildOptions& options, const CompileOptions& extras, Progress& progress) {
  const bool to_file = options.output.extension() == ".burnish";
  if (to_file && extras.emits_library) fail("--emit library writes a folder, so the output cannot end in .burnish");
  Compilation compilation(host, options, extras, progress);
  return to_file ? compilation.to_file() : compilation.to_folder();
}

}  // namespace burnish
