#include "workflow/timing/bench.h"

#include <algorithm>

#include "base/error.h"
#include "measure/timing.h"
#include "workflow/diffusion/rehearsal.h"
#include "workflow/job/pipeline_options.h"
#include "workflow/samples/cases.h"
#include "workflow/samples/input_hints.h"
#include "workflow/samples/made_up_steps.h"
#include "workflow/sources/onnx_input.h"
#include "workflow/timing/operator_times.h"
#include "workflow/timing/workload_timer.h"

namespace burnish {
namespace {

constexpr int kProfiledCalls = 3;

struct Entry {
  std::string model;
  Session session;
  std::vector<std::string> outputs;
  /// One for each point of the sweep.
  std::vector<Workload> workloads;
};

std::vector<DimSizes> combinations(const std::map<std::string, std::vector<int64_t>>& sweep) {
  std::vector<DimSizes> points(1);
  for (const auto& [name, sizes] : sweep) {
    std::vector<DimSizes> longer;
    for (const DimSizes& point : points) {
      for (const int64_t size : sizes) longer.emplace_back(point)[name] = size;
    }
    points = std::move(longer);
  }
  return points;
}

// ONNX Runtime may run a file that Burnish cannot read.
std::optional<Graph> graph_for_hints(const Source& source) {
  try {
    return read_model(source).parts.front().graph;
  } catch (const Error&) {
    return std::nullopt;
  }
}

Entry open_entry(Host& host, const std::string& model, const BenchOptions& options, const SessionOptions& runtime,
                 Progress& progress) {
  Entry entry{model, open_session(host, model, runtime)};
  if (!entry.session.warning.empty()) progress.warn(entry.session.warning);
  entry.outputs = counted_outputs(entry.session.runner->signature());
  entry.workloads = workloads_for(host, entry.session, options, progress);
  return entry;
}

// Naming both a device and providers asks for each model on both runtimes.
std::vector<SessionOptions> runtimes_of(const SessionOptions& options) {
  if (options.device.empty() || options.providers.empty()) return {options};
  std::vector<SessionOptions> runtimes(2, options);
  runtimes[0].device.clear();
  runtimes[1].providers.clear();
  return runtimes;
}

bool can_run(const Entry& entry, const Workload& workload) {
  try {
    entry.session.runner->run(workload.inputs, entry.outputs);
    return true;
  } catch (const Error&) {
    return false;
  }
}

void time_point(const std::vector<Entry>& entries, size_t point, bool profiled, Benchmark& benchmark,
                Progress& progress) {
  // Times compare best on the very same inputs, so a model keeps its own only where it cannot run the first model's.
  const Workload& shared = entries.front().workloads[point];
  std::vector<const Workload*> workloads;
  std::vector<Contender> contenders;
  for (const Entry& entry : entries) {
    workloads.push_back(can_run(entry, shared) ? &shared : &entry.workloads[point]);
    contenders.emplace_back(WorkloadTimer(*entry.session.runner, *workloads.back(), entry.outputs));
  }
  const std::vector<Timing> timings = time_in_turns(contenders, [&](double done) { progress.advance(done); });
  for (size_t index = 0; index < entries.size(); ++index) {
    const Entry& entry = entries[index];
    const Timing& timing = timings[index];
    if (!timing.failure.empty()) fail("'{}': {}", entry.model, timing.failure);
    benchmark.results.push_back({.model = entry.model,
                                 .runtime = entry.session.runner->runtime(),
                                 .device = entry.session.runner->device(),
                                 .placement = entry.session.runner->placement(),
                                 .sizes = workloads[index]->sizes,
                                 .outputs = entry.outputs,
                                 .latency_ms = timing.seconds() * 1e3,
                                 .spread = timing.spread(),
                                 .samples_per_second = rows_of(workloads[index]->inputs) / timing.seconds(),
                                 .speed = contenders[index].target<WorkloadTimer>()->speed(),
                                 .speedup = timings.front().seconds() / timing.seconds()});
    if (!profiled) continue;
    benchmark.results.back().profile =
        time_operators(*entry.session.runner, *workloads[index], entry.outputs, kProfiledCalls);
  }
}

}  // namespace

std::vector<Workload> workloads_for(Host& host, const Session& session, const BenchOptions& options,
                                    Progress& progress) {
  const Signature signature = session.runner->signature();
  const Source& source = session.source;
  const bool has_settings = source.kind == Source::Kind::kOnnx ? has_usable_settings(source.folder, progress)
                                                               : !has_foreign_tokenizer(source);
  const std::optional<Graph> graph = signature.names_bind ? std::nullopt : graph_for_hints(source);
  Samples samples(host, signature, has_settings ? source.folder : "", options.data, graph ? &*graph : nullptr);
  std::vector<Workload> workloads;
  const std::optional<std::string> part = options.data.empty() ? diffusion_part_like(signature) : std::nullopt;
  for (const DimSizes& sizes : combinations(options.sweep)) {
    if (part) {
      const Signature named = signature_for_samples(signature, graph ? &*graph : nullptr);
      const Rehearsal made_up =
          rehearse(host, session.source.folder, {{*part, named}}, nullptr, {.workloads = {{*part, sizes}}}, progress);
      workloads.push_back(samples.workload_of(made_up.calls.at(*part).workload));
      continue;
    }
    if (options.data.empty() && attends_to_encoder(signature)) {
      const Signature named = signature_for_samples(signature, graph ? &*graph : nullptr);
      const Calls steps =
          with_context("--workload", [&] { return made_up_steps(named, session.source.folder, sizes); });
      workloads.push_back(samples.workload_of(steps.workload));
      continue;
    }
    with_context("--workload", [&] { samples.workload(sizes); });
    workloads.push_back(choose_workload(samples, sizes, signature.names_bind ? nullptr : session.runner.get()));
  }
  return workloads;
}

Benchmark bench(Host& host, const BenchOptions& options, Progress& progress) {
  Benchmark benchmark{.environment = describe_environment(options.session.threads)};
  std::vector<Entry> entries;
  for (const std::string& model : options.models) {
    for (const SessionOptions& runtime : runtimes_of(options.session)) {
      entries.push_back(open_entry(host, model, options, runtime, progress));
      if (entries.back().session.runner->runtime() != "onnxruntime") continue;
      benchmark.environment.onnxruntime_version = onnxruntime_version(host.onnxruntime_library());
    }
  }
  const std::vector<Workload>& points = entries.front().workloads;
  for (size_t point = 0; point < points.size(); ++point) {
    progress.step(text("timing {}", describe_sizes(points[point].sizes)));
    time_point(entries, point, options.session.profiling, benchmark, progress);
  }
  return benchmark;
}

}  // namespace burnish
