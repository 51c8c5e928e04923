#include <algorithm>
#include <array>

#include "base/atomic_file.h"
#include "base/error.h"
#include "base/interrupt.h"
#include "measure/timing.h"
#include "passes/outputs.h"
#include "workflow/build.h"
#include "workflow/checking.h"
#include "workflow/documents.h"

namespace burnish {
namespace {

constexpr const char* kPageFile = "report.html";
// All three candidates are open at once, to take turns.
constexpr int kCopiesOfWeights = 3;
constexpr int64_t kLongestProbe = 512;
constexpr int64_t kRowsPerCase = 8;
// A lossless candidate is right or wrong on nearly any input, so more would only take longer.
constexpr size_t kMostUserBatches = 32;
constexpr size_t kMostOtherBatches = 4;

double padding_share(const Subject& subject, const Batch& inputs) {
  const Tensor* mask = find_tensor(inputs, subject.mask);
  if (mask == nullptr) return 0;
  int64_t padded = 0;
  for (int64_t index = 0; index < mask->count(); ++index) padded += mask->real_at(index) == 0 ? 1 : 0;
  return static_cast<double>(padded) / mask->count();
}

// One row, as long as the model allows, which reaches the last entries of a table of positions.
Batch longest_probe(const Graph& graph, const Samples& samples) {
  DimSizes sizes = samples.workload().sizes;
  for (auto& [name, size] : sizes) {
    size = graph.dim_limits.contains(name) ? std::min(graph.dim_limits.at(name).max, kLongestProbe) : 1;
  }
  return samples.workload(sizes).inputs;
}

class Optimization {
 public:
  Optimization(Host& host, const BuildOptions& options, Progress& progress)
      : options_(options),
        progress_(progress),
        subject_(prepare_subject(host, options, progress)),
        samples_(host, signature_of(subject_.graph()), subject_.folder, options.data),
        workload_(with_context("--workload", [&] { return samples_.workload(options.workload); })),
        report_(start_report("optimize", options, subject_)),
        output_(options.output, progress),
        workshop_(host, options, output_.scratch()) {}

  Report run() {
    stage_side_files(subject_, {kOnnxName, kArtifactName, kReportFile, kPageFile}, output_);
    report_.baseline = entrants_[kPlain].candidate.name;
    report_.environment.onnxruntime_version = workshop_.onnxruntime_version();
    if (options_.precision == "auto") {
      report_.notes.emplace_back("Precision auto stayed lossless, in fp32: no lossy precision is supported yet.");
    }
    make_candidates();
    check();
    time();
    measure_padding_gain();
    for (Entrant& entrant : entrants_) entrant.runner.reset();
    finish();
    return report_;
  }

 private:
  enum Place : uint8_t { kPlain, kFused, kEngine };

  void make_candidates() {
    // Decided before any of them takes memory.
    for (Entrant& entrant : entrants_) {
      entrant.candidate.reason = workshop_.reason_not_to_run(entrant.form, subject_.graph(), kCopiesOfWeights);
    }
    for (Entrant& entrant : entrants_) {
      progress_.step(text("building {}", entrant.candidate.name));
      entrant.attempt([&] {
        workshop_.write(entrant, subject_.model);
        progress_.advance(0.5);
        if (entrant.candidate.reason.empty()) entrant.runner = workshop_.start(entrant, false);
      });
    }
  }

  bool any_running() const {
    return std::ranges::any_of(entrants_, [](const Entrant& entrant) { return entrant.runner != nullptr; });
  }

  void check() {
    if (!any_running()) return;
    std::vector<Case> cases = probe_cases(samples_);
    cases.push_back({longest_probe(subject_.graph(), samples_)});
    cases.push_back({workload_.inputs});
    const bool from_user = samples_.origin() == Samples::Origin::kUser;
    const std::vector<Batch> batches = samples_.batches(kRowsPerCase);
    const size_t taken = std::min(batches.size(), from_user ? kMostUserBatches : kMostOtherBatches);
    for (size_t index = 0; index < taken; ++index) cases.push_back({batches[index * batches.size() / taken], true});

    progress_.step("checking the candidates");
    check_entrants(subject_, cases, entrants_, workshop_.onnxruntime_opener(), report_, progress_);
    CheckRecord& record = report_.check;
    record.samples = std::min(record.samples, samples_.size());  // A fixed batch size repeats some.
    record.samples_description = samples_.description();
    if (from_user && taken < batches.size()) {
      record.not_checked.push_back(
          text("Only {} of the {} samples were run, spread evenly over the file.", record.samples, samples_.size()));
    }
  }

  Contender contender(const Entrant& entrant, const std::vector<std::string>& outputs) const {
    return [this, &entrant, outputs](int repeats) {
      return dynamic_cast<const Worker&>(*entrant.runner).time(workload_.inputs, outputs, repeats);
    };
  }

  std::vector<Timing> race(std::span<const Contender> contenders) {
    std::vector<Timing> timings = time_in_turns(contenders, [&](double done) { progress_.advance(done); });
    check_interrupt();
    return timings;
  }

  void time() {
    if (!any_running()) return;
    report_.workload = {workload_.sizes, counted_outputs(signature_of(subject_.graph())),
                        padding_share(subject_, workload_.inputs)};
    std::vector<Contender> contenders;
    for (const Entrant& entrant : entrants_) {
      if (entrant.runner) contenders.push_back(contender(entrant, report_.workload->outputs));
    }
    progress_.step("timing them in turns");
    const std::vector<Timing> timings = race(contenders);
    for (size_t place = 0, next = 0; place < entrants_.size(); ++place) {
      Entrant& entrant = entrants_[place];
      if (!entrant.runner) continue;
      const Timing& timing = timings_[place] = timings[next++];
      if (!timing.failure.empty()) {
        entrant.drop(Status::kFailed, timing.failure);
        continue;
      }
      entrant.candidate.latency_ms = timing.seconds() * 1e3;
      entrant.candidate.spread = timing.spread();
    }
  }

  void measure_padding_gain() {
    std::vector<std::string> outputs;
    for (const OutputRole& role : subject_.outputs) {
      if (role.per_token) outputs.push_back(role.name);
    }
    if (subject_.skips_padding || outputs.empty() || !entrants_[kEngine].runner) return;
    if (report_.workload->padding == 0) {
      report_.notes.emplace_back("The workload has no padding, so --padding skip would gain nothing on it.");
      return;
    }
    progress_.step("timing what --padding skip would gain");
    entrants_[kPlain].runner.reset();
    entrants_[kFused].runner.reset();
    Entrant skipping(Form::kEngine);
    skipping.attempt([&] {
      workshop_.write(skipping, subject_.with_graph(zero_padded_outputs(subject_.graph())));
      skipping.runner = workshop_.start(skipping, false);
      const auto timings = race(std::array{contender(entrants_[kEngine], outputs), contender(skipping, outputs)});
      for (const Timing& timing : timings) {
        if (!timing.failure.empty()) fail("{}", timing.failure);
      }
      report_.padding_gain = {outputs, timings[0].seconds() * 1e3, timings[1].seconds() * 1e3};
      report_.notes.push_back(text("With --padding skip, the engine would give {} {:.2f}x as fast on this workload.",
                                   join(outputs, " and "), timings[0].seconds() / timings[1].seconds()));
    });
    if (skipping.standing()) return;
    report_.check.not_checked.push_back(text("The gain of --padding skip: {}.", skipping.candidate.reason));
  }

  // Among the first `count` entrants: the winner of the race, else the first that nothing speaks against.
  Entrant* choose(size_t count) {
    if (const auto winner = pick_winner(std::span(timings_).first(count))) return &entrants_[*winner];
    const auto end = entrants_.begin() + count;
    const auto found = std::ranges::find_if(entrants_.begin(), end, &Entrant::standing);
    return found == end ? nullptr : &*found;
  }

  void warn_of_losses() {
    std::map<std::string, std::vector<std::string>> not_run;
    for (const Entrant& entrant : entrants_) {
      const Candidate& candidate = entrant.candidate;
      if (candidate.status == Status::kUnverified) not_run[candidate.reason].push_back(candidate.name);
      if (!entrant.standing()) progress_.warn(text("{} {}: {}", candidate.name, candidate.status, candidate.reason));
    }
    for (const auto& [reason, names] : not_run) {
      progress_.warn(text("{} unverified: {}", join(names), reason));
      report_.check.not_checked.push_back(text("{} did not run: {}.", join(names), reason));
    }
  }

  void finish() {
    warn_of_losses();
    if (const Entrant* best = choose(entrants_.size())) {
      report_.ok = true;
      report_.best = best->candidate.name;
      if (Entrant* onnx = choose(kEngine)) onnx->deliver(output_);
      if (entrants_[kEngine].standing()) entrants_[kEngine].deliver(output_);
    }
    for (const Entrant& entrant : entrants_) report_.candidates.push_back(entrant.candidate);
    report_.warnings = progress_.warnings();
    if (!report_.ok) return;
    for (const auto& name : output_.staged()) report_.files.push_back(name);
    report_.files.insert(report_.files.end(), {kPageFile, kReportFile});
    write_file(output_.stage(kPageFile), report_page(report_));
    write_file(output_.stage(kReportFile), document(report_) + '\n');
    output_.publish();
  }

  const BuildOptions& options_;
  Progress& progress_;
  Subject subject_;
  Samples samples_;
  Workload workload_;
  Report report_;
  // After all that can find the input bad, and before the workers, which must end before their files go.
  OutputFolder output_;
  Workshop workshop_;
  std::array<Entrant, 3> entrants_ = {Entrant(Form::kPlainOnnx), Entrant(Form::kFusedOnnx), Entrant(Form::kEngine)};
  std::array<Timing, 3> timings_;
};

}  // namespace

Report optimize(Host& host, const BuildOptions& options, Progress& progress) {
  return Optimization(host, options, progress).run();
}

}  // namespace burnish
