#include "workflow/candidates/checking.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/interrupt.h"
#include "ir/caches.h"
#include "passes/settle_randomness.h"
#include "workflow/calls/decoder_calls.h"
#include "workflow/lossy/explain.h"
#include "workflow/reports/probe_limits.h"
#include "workflow/samples/input_hints.h"
#include "workflow/sources/obstacles.h"

namespace burnish {
namespace {

// Minutes of its time.
constexpr double kMostFlopsOfReference = 3e11;

class Recording : public Runner {
 public:
  Recording(const Runner& runner, std::span<const Case> cases)
      : runtime_(runner.runtime()), device_(runner.device()), signature_(runner.signature()) {
    for (const Case& each : cases) answers_[each.inputs.data()] = runner.run(each.inputs);
  }

  std::string runtime() const override { return runtime_; }
  std::string device() const override { return device_; }
  const Signature& signature() const override { return signature_; }

 private:
  std::vector<Tensor> compute(std::span<const NamedTensor> inputs, std::span<const size_t> outputs,
                              const RunOptions& /*options*/) const override {
    std::vector<Tensor> results;
    for (const size_t position : outputs) results.push_back(answers_.at(inputs.data())[position]);
    return results;
  }

  std::string runtime_;
  std::string device_;
  Signature signature_;
  std::map<const NamedTensor*, std::vector<Tensor>> answers_;
};

bool is_unrounded_checkpoint(const Subject& subject) {
  return !subject.graph().origin && !subject.has_rounded_layers();
}

// One batch shows a model's noise only by chance. An ulp flips a rounding only now and then, a decoder's scores can be
// so large that an ulp of them counts, and an encoder's padded positions, which nothing trained, can be chaotic.
std::vector<NoiseFloor::Inputs> noise_witnesses(std::span<const Case> cases) {
  std::vector<NoiseFloor::Inputs> batches(cases.size());
  std::ranges::transform(cases, batches.begin(), &Case::inputs);
  return batches;
}

// `logits` with those of each row's last position replaced.
Tensor ending_with(const Tensor& logits, const Tensor& last) {
  const Extents& shape = logits.shape;
  if (last.shape != Extents{shape[0], shape[2]} || last.dtype != logits.dtype) return last;
  const Tensor result = Tensor::copy_of(logits);
  const int64_t bytes = byte_size(last.dtype, shape[2]);
  for (int64_t row = 0; row < shape[0]; ++row) {
    std::copy_n(last.bytes() + row * bytes, bytes, result.bytes() + ((row + 1) * shape[1] - 1) * bytes);
  }
  return result;
}

class Check {
 public:
  Check(const Subject& subject, std::span<const Case> cases, std::span<Entrant> entrants, Judge::Opener opener,
        Report& report)
      : subject_(subject),
        graph_(settle_randomness(subject.graph())),
        entrants_(entrants),
        judge_(graph_, std::move(opener), noise_witnesses(cases)),
        report_(report),
        predicts_tokens_(subject.is_language_model()),
        checks_state_(predicts_tokens_ && is_unrounded_checkpoint(subject) &&
                      !cache_pairs(signature_of(graph_)).empty()) {
    for (const OutputRole& role : subject.outputs) {
      all_.push_back(role.name);
      if (role.counted) counted_.push_back(role.name);
      for (const Entrant& entrant : entrants) meters_[&entrant].emplace_back(role.kind);
    }
    judge_.limit_reference([this](std::span<const NamedTensor> inputs) {
      return flops_of_call(graph_, {inputs.begin(), inputs.end()}) <= kMostFlopsOfReference;
    });
    report.check.values_from = entrants.front().form == Form::kEngine ? "the engine" : "ONNX Runtime";
  }

  void run(const Case& each, bool counts_loss) {
    std::optional<std::vector<Tensor>> values = right_values(each);
    if (!values) return;
    judge_.turn_to(each.inputs, std::move(*values));
    examine_all(each, counts_loss);
    if (entrants_.front().runner) count_tokens(entrants_.front(), each, judge_.expected(0));
    note_right_values(each);
    if (judge_.baseline_fault().empty()) return;
    // One that passed before the baseline was overruled may share its mistake.
    examine_all(each, false);
    Entrant& baseline = entrants_.front();
    const std::string fault = text("on {}, {}", each, judge_.baseline_fault());
    if (baseline.runner) baseline.drop(Status::kRejected, fault);
    if (!stand_in_overruled_) {
      report_.notes.push_back(text("The reference evaluator overruled {}: {}.", report_.check.values_from, fault));
    }
    stand_in_overruled_ = stand_in_ != nullptr;
  }

  std::vector<AnsweredProbe> conclude() {
    for (Entrant& entrant : entrants_) {
      if (entrant.runner) conclude(entrant);
    }
    for (const std::string& name : infinite_outputs_) {
      report_.notes.push_back(
          text("The baseline's output '{}' is not finite: it holds infinities, which had to match.", name));
    }
    if (has_randomness(subject_.graph())) {
      report_.notes.emplace_back(kRandomnessNote);
    }
    const auto [noise_floor, disagreements] = judge_.history();
    report_.check.settled_by_reference = disagreements;
    if (disagreements > 0) {
      report_.notes.push_back(
          text("The reference evaluator settled a disagreement on {} of the calls.", disagreements));
    }
    if (noise_floor > 0) report_.check.noise_floor = noise_floor;
    if (noise_floor > kLosslessTolerance) {
      report_.notes.push_back(text("The model amplifies rounding, so errors of up to {:.1e} passed.", noise_floor));
    }
    return std::move(probes_);
  }

 private:
  void note_right_values(const Case& each) {
    AnsweredProbe probe{each.inputs};
    for (size_t position = 0; position < all_.size(); ++position) {
      probe.outputs.push_back({all_[position], judge_.expected(position)});
      if (find_non_finite(judge_.expected(position))) infinite_outputs_.insert(all_[position]);
    }
    if (each.may_be_stored && has_room(probes_, probe)) probes_.push_back(std::move(probe));
  }

  // Absent when nothing can give them, and then no entrant is left running.
  std::optional<std::vector<Tensor>> right_values(const Case& each) {
    Entrant& baseline = entrants_.front();
    std::vector<Tensor> values;
    if (baseline.runner) baseline.attempt([&] { values = baseline.runner->run(each.inputs, all_); });
    if (baseline.runner) return values;
    try {
      return stand_in().run(each.inputs, all_);
    } catch (const Error& error) {
      if (!graph_.origin) throw;
      report_.check.values_from.clear();
      for (Entrant& entrant : entrants_) {
        if (entrant.runner) entrant.drop(Status::kUnverified, text("nothing gave the right values: {}", error.what()));
      }
      return std::nullopt;
    }
  }

  const Runner& stand_in() {
    if (!stand_in_) {
      if (const std::string obstacle = engine_obstacle(graph_); !obstacle.empty()) fail("{}", obstacle);
      const auto open_unfused = [threads = report_.environment.threads](const Graph& graph) {
        return open_engine(Model{.parts = {{.graph = graph}}}, {.threads = threads, .fuse = false});
      };
      stand_in_ = open_unfused(graph_);
      judge_.change_baseline(open_unfused);
      report_.notes.push_back(text("The right values came from the unfused engine, and not from {}: {}.",
                                   report_.check.values_from, entrants_.front().candidate.reason));
      report_.check.values_from = "the unfused engine";
    }
    return *stand_in_;
  }

  void examine_all(const Case& each, bool counts_loss) {
    const bool asked_twice = counted_ != all_;
    for (Entrant& entrant : entrants_.subspan(1)) {
      examine(entrant, each, all_, counts_loss && !asked_twice);
      if (asked_twice) examine(entrant, each, counted_, counts_loss);
      if (checks_state_ && !each.is_sample && entrant.form == Form::kEngine) examine_state(entrant, each);
    }
  }

  // The engine generates by a plan of its own, which no whole call runs.
  void examine_state(Entrant& entrant, const Case& each) {
    if (dynamic_cast<const Worker*>(entrant.runner.get()) == nullptr) return;
    Tensor last;
    entrant.attempt([&] { last = last_logits_in_steps(*entrant.runner, each.inputs); });
    if (!entrant.runner) return;
    const auto [matches, difference] = judge_.assess(0, ending_with(judge_.expected(0), last));
    if (!matches)
      entrant.drop(Status::kRejected, text("generating on {}, '{}' {}", each, all_[0], difference.description));
  }

  void count_tokens(const Entrant& entrant, const Case& each, const Tensor& logits) {
    if (!predicts_tokens_ || !each.is_sample) return;
    tallies_[&entrant] += tally_next_tokens(*find_tensor(each.inputs, std::string(kTokenIds)),
                                            *find_tensor(each.inputs, subject_.mask), judge_.expected(0), logits);
  }

  void examine(Entrant& entrant, const Case& each, const std::vector<std::string>& names, bool counts_loss) {
    std::vector<Tensor> answers;
    if (entrant.runner) entrant.attempt([&] { answers = entrant.runner->run(each.inputs, names); });
    for (size_t index = 0; index < answers.size(); ++index) {
      const size_t position = std::ranges::find(all_, names[index]) - all_.begin();
      const auto [matches, difference] = judge_.assess(position, answers[index]);
      entrant.candidate.max_error = std::max(difference.error, entrant.candidate.max_error.value_or(0));
      if (!matches) {
        entrant.drop(Status::kRejected, text("on {}, '{}' {}", each, names[index], difference.description));
        return;
      }
      if (!counts_loss) continue;
      const Tensor* mask = subject_.outputs[position].per_token ? find_tensor(each.inputs, subject_.mask) : nullptr;
      meters_[&entrant][position].add(judge_.expected(position), answers[index], mask);
      if (position == 0) count_tokens(entrant, each, answers[index]);
    }
  }

  void conclude(Entrant& entrant) {
    Candidate& candidate = entrant.candidate;
    candidate.status = Status::kOk;
    candidate.max_error = candidate.max_error.value_or(0);
    candidate.meaning.next_tokens = next_tokens_of(tallies_[&entrant]);
    double worst_share = -1;
    for (size_t position = 0; position < all_.size(); ++position) {
      const OutputRole& role = subject_.outputs[position];
      const LossMeter& meter = meters_[&entrant][position];
      if (!role.counted) continue;
      const double share = meter.mean() == 0 ? 0 : meter.mean() / role.budget;
      if (share > worst_share) {
        candidate.loss = meter.mean();
        candidate.budget = role.budget;
      }
      worst_share = std::max(worst_share, share);
      // Rounding alone may cost a quantized model more than the default budget.
      const bool only_noise = !role.limited && judge_.history().noise_floor > kLosslessTolerance;
      if (meter.fits(role.budget) || only_noise) continue;
      entrant.drop(Status::kRejected, text("the loss of '{}' is {:.2g}, {} the budget of {}", role.name, meter.mean(),
                                           share > 1 ? "over" : "but too many samples pass ten times", role.budget));
    }
  }

  const Subject& subject_;
  Graph graph_;
  std::span<Entrant> entrants_;
  Judge judge_;
  Report& report_;
  bool predicts_tokens_;
  bool checks_state_;
  std::vector<std::string> all_;
  std::vector<std::string> counted_;
  std::map<const Entrant*, std::vector<LossMeter>> meters_;
  std::map<const Entrant*, NextTokenTally> tallies_;
  std::vector<AnsweredProbe> probes_;
  std::set<std::string> infinite_outputs_;
  std::unique_ptr<Runner> stand_in_;
  bool stand_in_overruled_ = false;
};

}  // namespace

std::vector<AnsweredProbe> check_entrants(const Subject& subject, std::span<const Case> cases,
                                          std::span<Entrant> entrants, Judge::Opener open_like_baseline, Report& report,
                                          Progress& progress) {
  const auto any_running = [&] { return std::ranges::any_of(entrants, [](auto& each) { return bool(each.runner); }); };
  if (!any_running()) return {};
  Check check(subject, cases, entrants, std::move(open_like_baseline), report);
  const bool has_samples = std::ranges::any_of(cases, &Case::is_sample);
  for (size_t index = 0; index < cases.size() && any_running(); ++index) {
    check_interrupt();
    check.run(cases[index], cases[index].is_sample || !has_samples);
    if (cases[index].is_sample) {
      report.check.samples += rows_of(cases[index].inputs);
    } else {
      ++report.check.probes;
    }
    progress.advance((index + 1.0) / cases.size());
  }
  return check.conclude();
}

std::unique_ptr<Runner> record_answers(const Runner& runner, std::span<const Case> cases) {
  return std::make_unique<Recording>(runner, cases);
}

}  // namespace burnish
