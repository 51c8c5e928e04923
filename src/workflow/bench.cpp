#include "workflow/bench.h"

#include <algorithm>

#include "base/error.h"
#include "measure/timing.h"
#include "runners/stopwatch.h"

namespace burnish {
namespace {

struct Entry {
  std::string model;
  Session session;
  Samples samples;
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

Entry open_entry(Host& host, const std::string& model, const BenchOptions& options) {
  Session session = open_session(host, model, options.session);
  const Signature signature = session.runner->signature();
  Samples samples(host, signature, has_foreign_tokenizer(session.source) ? "" : session.source.folder, options.data);
  Entry entry{model, std::move(session), std::move(samples), counted_outputs(signature)};
  for (const DimSizes& sizes : combinations(options.sweep)) {
    entry.workloads.push_back(with_context("--workload", [&] { return entry.samples.workload(sizes); }));
  }
  return entry;
}

bool can_run(const Entry& entry, const Workload& workload) {
  try {
    entry.session.runner->run(workload.inputs, entry.outputs);
    return true;
  } catch (const Error&) {
    return false;
  }
}

Contender contender(const Entry& entry, const Workload& workload) {
  return [&](int repeats) { return time_calls(*entry.session.runner, workload.inputs, entry.outputs, repeats); };
}

std::vector<OperatorTime> profile(const Entry& entry, const Workload& workload) {
  constexpr int kCalls = 3;
  Profile totals;
  for (int call = 0; call < kCalls; ++call)
    entry.session.runner->run(workload.inputs, entry.outputs, {.profile = &totals});
  double seconds = 0;
  for (const auto& [name, total] : totals.operators) seconds += total.seconds;
  std::vector<OperatorTime> times;
  times.reserve(totals.operators.size());
  for (const auto& [name, total] : totals.operators) {
    times.push_back({name, 1.0 * total.calls / kCalls, total.seconds * 1e3 / kCalls, total.seconds / seconds});
  }
  std::ranges::stable_sort(times, std::greater(), &OperatorTime::ms);
  return times;
}

void time_point(const std::vector<Entry>& entries, size_t point, bool profiled, Benchmark& benchmark,
                Progress& progress) {
  // Times compare best on the very same inputs, so a model keeps its own only where it cannot run the first model's.
  const Workload& shared = entries.front().workloads[point];
  std::vector<const Workload*> workloads;
  std::vector<Contender> contenders;
  for (const Entry& entry : entries) {
    workloads.push_back(can_run(entry, shared) ? &shared : &entry.workloads[point]);
    contenders.push_back(contender(entry, *workloads.back()));
  }
  const std::vector<Timing> timings = time_in_turns(contenders, [&](double done) { progress.advance(done); });
  for (size_t index = 0; index < entries.size(); ++index) {
    const Entry& entry = entries[index];
    const Timing& timing = timings[index];
    if (!timing.failure.empty()) fail("'{}': {}", entry.model, timing.failure);
    const Extents& shape = workloads[index]->inputs.front().tensor.shape;
    benchmark.results.push_back({.model = entry.model,
                                 .runtime = entry.session.runner->runtime(),
                                 .device = entry.session.runner->device(),
                                 .sizes = workloads[index]->sizes,
                                 .outputs = entry.outputs,
                                 .latency_ms = timing.seconds() * 1e3,
                                 .spread = timing.spread(),
                                 .samples_per_second = (shape.rank() > 0 ? shape[0] : 1) / timing.seconds(),
                                 .speedup = timings.front().seconds() / timing.seconds()});
    if (profiled) benchmark.results.back().profile = profile(entry, *workloads[index]);
  }
}

}  // namespace

Benchmark bench(Host& host, const BenchOptions& options, Progress& progress) {
  Benchmark benchmark{.environment = describe_environment(options.session.threads)};
  std::vector<Entry> entries;
  for (const std::string& model : options.models) {
    entries.push_back(open_entry(host, model, options));
    if (!entries.back().session.warning.empty()) progress.warn(entries.back().session.warning);
    if (entries.back().session.runner->runtime() == "onnxruntime") {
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
