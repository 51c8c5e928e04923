#include "workflow/compile/hints.h"

#include <algorithm>

#include "base/error.h"
#include "base/thread_pool.h"
#include "measure/comparison.h"
#include "measure/tuner.h"
#include "passes/settle_randomness.h"
#include "runners/gpu_engine.h"
#include "workflow/job/launcher.h"
#include "workflow/sessions/session.h"
#include "workflow/timing/bench.h"

namespace burnish {
namespace {

namespace fs = std::filesystem;

// The tuner holds each variant to the model's rounding. This is only to show that the file's code is that code.
constexpr double kMostError = 0.05;

class Outfitter {
 public:
  Outfitter(Host& host, const fs::path& file, const HintsWanted& wanted, Report& report, Progress& progress)
      : host_(host),
        file_(file),
        wanted_(wanted),
        gpu_(wanted.device.gpu),
        report_(report),
        progress_(progress),
        model_(read_artifact(file).model) {}

  void run() {
    if (gpu_) hints_.device = gpu_->name;
    const bool checks = wanted_.options.check && (!gpu_ || gpu_->absence.empty());
    for (const Part& part : model_.parts) {
      progress_.set_topic(model_.parts.size() > 1 ? part.name : "");
      if (checks || wanted_.extras.tunes) try_out(part);
      if (gpu_) compile_kernels(part);
    }
    progress_.set_topic("");
    write_artifact(model_, file_, hints_);
    if (checks) check_new_file();
    if (!hints_.code.empty())
      report_.notes.push_back(text("It holds {} kernels for {}.", hints_.code.size(), gpu_->target.arch));
    for (Candidate& candidate : report_.candidates) {
      if (!candidate.files.empty()) candidate.size_bytes = fs::file_size(file_);
    }
  }

 private:
  struct Answered {
    std::string part;
    Batch inputs;
    std::vector<std::string> names;
    std::vector<Tensor> outputs;
  };

  // Each part of several takes the sizes that it has a name for.
  BenchOptions sweep_for(const Signature& signature) const {
    BenchOptions options{.sweep = wanted_.extras.sweep};
    std::erase_if(options.sweep, [&](const auto& entry) {
      const auto has_it = [&](const Port& port) {
        return std::ranges::count(port.type.shape.value_or(Shape()), Dim::symbol(entry.first)) > 0;
      };
      return model_.parts.size() > 1 && std::ranges::none_of(signature.inputs, has_it);
    });
    return options;
  }

  void try_out(const Part& part) {
    const Session session =
        open_session(host_, Source{Source::Kind::kArtifact, file_, file_.parent_path()},
                     {.part = part.name, .device = wanted_.device.engine_device(), .threads = wanted_.options.threads});
    const auto& engine = dynamic_cast<const EngineRunner&>(*session.runner);
    const std::vector<std::string> names = counted_outputs(engine.signature());
    const std::vector<Workload> workloads = workloads_for(host_, session, sweep_for(engine.signature()), progress_);
    answers_.push_back({part.name, workloads.front().inputs, names, engine.run(workloads.front().inputs, names)});
    if (!wanted_.extras.tunes) return;
    for (const Workload& workload : workloads) {
      const std::string sizes = describe_sizes(workload.sizes);
      progress_.step(text("tuning {}", sizes));
      const TuningResult result = tune(engine, workload.inputs, names, [&](double done) { progress_.advance(done); });
      for (const auto& [use, times] : result.trials) hints_.winners[use] = engine.tuning().winner(use);
      report_.notes.push_back(text(
          "Tuning {}{} changed {} of {} kernels, and a call went from {} to {}.",
          model_.parts.size() > 1 ? part.name + " at " : "", sizes.empty() ? "the model" : sizes, result.changed,
          result.uses, describe_latency(1e3 * result.seconds_before), describe_latency(1e3 * result.seconds_after)));
    }
    engine.tuning().keep();
  }

  void compile_kernels(const Part& part) {
    const gpu::Target& target = gpu_->target;
    const GpuNeeds needs = gpu_needs(part.graph, target, hints_.winners);
    if (!needs.warning.empty()) progress_.warn(needs.warning);
    if (target.api == gpu::Api::kOpenCl) return;
    progress_.step(text("compiling kernels for {}", target.arch));
    std::vector<std::string> binaries(needs.sources.size());
    std::vector<std::string> failures(binaries.size());
    ThreadPool(0).parallel_for(std::ssize(binaries), [&](int64_t index, int /*thread*/) {
      try {
        binaries[index] = gpu::compile_once(target, needs.sources[index]);
      } catch (const std::exception& error) {
        failures[index] = error.what();
      }
    });
    for (size_t index = 0; index < binaries.size(); ++index) {
      if (!failures[index].empty()) fail("{}", failures[index]);
      hints_.code[gpu::code_name(target, needs.sources[index])] = std::move(binaries[index]);
    }
  }

  void check_new_file() const {
    check_artifact_weights(file_);
    const Launcher launcher(host_, wanted_.options, wanted_.device);
    for (const Answered& old : answers_) {
      const std::vector<Tensor> outputs = launcher.on_cpu(file_, true, old.part)->run(old.inputs, old.names);
      for (size_t i = 0; i < outputs.size(); ++i) {
        const Difference difference = compare(old.outputs[i], outputs[i]);
        if (difference.error > kMostError && !has_randomness(model_.part(old.part).graph)) {
          fail("with its stored kernels and tuning, '{}' {}", old.names[i], difference.description);
        }
      }
    }
  }

  Host& host_;
  const fs::path& file_;
  const HintsWanted& wanted_;
  const std::optional<EngineGpu>& gpu_;
  Report& report_;
  Progress& progress_;
  Model model_;
  Hints hints_;
  std::vector<Answered> answers_;
};

}  // namespace

void add_hints(Host& host, const fs::path& file, const HintsWanted& wanted, Report& report, Progress& progress) {
  Outfitter(host, file, wanted, report, progress).run();
}

}  // namespace burnish
