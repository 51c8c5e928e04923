#include "workflow/candidates/race.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "base/error.h"
#include "base/interrupt.h"
#include "workflow/timing/operator_times.h"
#include "workflow/timing/workload_timer.h"

namespace burnish {
namespace {

double padding_share(const Subject& subject, const Batch& inputs) {
  const Tensor* mask = find_tensor(inputs, subject.mask);
  if (mask == nullptr || mask->count() == 0) return 0;
  int64_t padded = 0;
  for (int64_t index = 0; index < mask->count(); ++index) padded += mask->real_at(index) == 0 ? 1 : 0;
  return static_cast<double>(padded) / mask->count();
}

}  // namespace

bool Race::gains_speed(const Entrant& lossy) const {
  constexpr int kRounds = 4;
  // The last of a runtime's is the most rewritten.
  const auto lossless = entrants_ | std::views::reverse;
  const auto rival = std::ranges::find_if(
      lossless, [&](const Entrant& each) { return each.runner && each.candidate.runtime == lossy.candidate.runtime; });
  if (!lossy.runner || rival == lossless.end()) return lossy.runner != nullptr;
  const auto outputs = counted_outputs(signature_of(subject_.graph()));
  double own = INFINITY;
  double other = INFINITY;
  for (int round = 0; round < kRounds; ++round) {
    own = std::min(own, contender(lossy, outputs)(1).front());
    other = std::min(other, contender(*rival, outputs)(1).front());
  }
  return own < other;
}

// The real files are timed, and not those whose random operators were settled for the check.
void Race::restart_with_randomness() {
  for (Entrant& entrant : entrants_) {
    if (!entrant.runner) continue;
    entrant.runner.reset();
    entrant.attempt([&] { entrant.runner = workshop_.start(entrant, false); });
  }
}

Contender Race::contender(const Entrant& entrant, const std::vector<std::string>& outputs) const {
  return WorkloadTimer(*entrant.runner, workload_, outputs);
}

std::vector<Timing> Race::take_turns(std::span<const Contender> contenders) {
  std::vector<Timing> timings = time_in_turns(contenders, [&](double done) { progress_.advance(done); });
  check_interrupt();
  return timings;
}

void Race::time() {
  if (workshop_.has_randomness()) restart_with_randomness();
  if (std::ranges::all_of(entrants_, [](const Entrant& each) { return each.runner == nullptr; })) return;
  report_.workload = {workload_.sizes, counted_outputs(signature_of(subject_.graph())),
                      padding_share(subject_, workload_.inputs)};
  std::vector<Contender> contenders;
  for (const Entrant& entrant : entrants_) {
    if (entrant.runner) contenders.push_back(contender(entrant, report_.workload->outputs));
  }
  progress_.step("timing them in turns");
  const std::vector<Timing> timings = take_turns(contenders);
  for (size_t next = 0; Entrant& entrant : entrants_) {
    if (!entrant.runner) continue;
    const Timing& timing = timings[next++];
    entrant.timing = timing;
    if (!timing.failure.empty()) {
      entrant.drop(entrant.absence().empty() ? Status::kFailed : Status::kUnverified, timing.failure);
      continue;
    }
    entrant.candidate.latency_ms = timing.seconds() * 1e3;
    entrant.candidate.spread = timing.spread();
    entrant.candidate.speed = contenders[next - 1].target<WorkloadTimer>()->speed();
  }
}

void Race::profile(const Entrant& best) {
  for (Entrant& entrant : entrants_) {
    if (!entrant.runner || (&entrant != &best && &entrant != &entrants_.front())) continue;
    progress_.minor_step(text("timing the operators of {}", entrant.candidate.name));
    profile_candidate(entrant.candidate, *entrant.runner, in_types_of(*entrant.runner, workload_), report_);
  }
}

void Race::measure_padding_gain(const Entrant& engine) {
  std::vector<std::string> outputs;
  for (const OutputRole& role : subject_.outputs) {
    if (role.per_token) outputs.push_back(role.name);
  }
  if (subject_.skips_padding || outputs.empty() || !engine.runner || subject_.is_language_model()) return;
  if (report_.workload->padding == 0) {
    report_.notes.emplace_back("The workload has no padding, so --padding skip would gain nothing on it.");
    return;
  }
  progress_.step("timing what --padding skip would gain");
  for (Entrant& other : entrants_) {
    if (&other != &engine) other.runner.reset();
  }
  Entrant skipping(Form::kEngine);
  skipping.attempt([&] {
    const Model zeroed = subject_.with_padding_zeroed();
    workshop_.write(skipping, Forms(zeroed.parts.front().graph, subject_.device.target).of(Form::kEngine));
    skipping.runner = workshop_.start(skipping, false);
    const auto timings = take_turns(std::array{contender(engine, outputs), contender(skipping, outputs)});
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

}  // namespace burnish
