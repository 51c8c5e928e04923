#include "workflow/candidates/contest.h"

#include <algorithm>

#include "base/error.h"
#include "targets/violations.h"
#include "workflow/candidates/checking.h"
#include "workflow/candidates/choice.h"
#include "workflow/candidates/race.h"
#include "workflow/candidates/sample_answers.h"
#include "workflow/candidates/trials.h"
#include "workflow/reports/lossy_record.h"

namespace burnish {
namespace {

// The lossless ones. The baseline is the first, and the engine, where it runs the target, the last.
std::vector<Entrant> entrants_for(const Subject& subject) {
  std::vector<Entrant> entrants = {Entrant(Form::kPlainOnnx), Entrant(Form::kFusedOnnx)};
  if (!subject.given_files.empty() && subject.device.absence.empty())
    entrants.emplace(entrants.begin() + 1, Form::kSimplifiedOnnx);
  if (subject.device.target.is_cpu()) entrants.emplace_back(Form::kEngine);
  return entrants;
}

class Contest {
 public:
  Contest(Host& host, const Subject& subject, std::optional<Samples> samples, OutputFolder& output, StoredWork& stored,
          Progress& progress)
      : host_(host),
        subject_(subject),
        options_(subject.options),
        target_(subject.device.target),
        progress_(progress),
        samples_(std::move(samples)),
        report_(start_report("optimize", subject)),
        output_(output),
        stored_(stored),
        workshop_(host, subject, output.scratch()),
        entrants_(entrants_for(subject)),
        lossless_count_(entrants_.size()) {}

  Report run() {
    workshop_.hold_to_target();
    report_.baseline = entrants_.front().candidate.name;
    report_.environment.onnxruntime_version = workshop_.onnxruntime_version();
    if (const std::string doubt = opset_doubt(subject_.graph(), target_); !doubt.empty()) progress_.warn(doubt);
    make_candidates();
    check();
    lower_precision();
    write_fallbacks();
    witness_.reset();
    leave_the_emulator();
    race().time();
    results_ = choose_results(entrants_, options_, target_);
    follow(results_, entrants_, subject_.leading_results);
    if (results_.best != nullptr) race().profile(*results_.best);
    show_answers();
    if (const Entrant* engine = exact_engine()) race().measure_padding_gain(*engine);
    for (Entrant& entrant : entrants_) entrant.runner.reset();
    finish();
    return report_;
  }

 private:
  std::span<Entrant> lossless() { return std::span(entrants_).first(lossless_count_); }
  /// Null where the engine does not run the target.
  Entrant* exact_engine() { return target_.is_cpu() ? &lossless().back() : nullptr; }
  Race race() { return {subject_, workshop_, entrants_, workload_, report_, progress_}; }
  bool is_absent() const { return !subject_.device.absence.empty(); }

  void make_candidates() {
    // Decided before any of them takes memory. All are open at once, to take turns.
    for (Entrant& entrant : entrants_) {
      entrant.candidate.reason = workshop_.reason_not_to_run(entrant.form, std::ssize(entrants_));
    }
    for (Entrant& entrant : entrants_) {
      if (!entrant.candidate.reason.empty()) {
        // Only its size is wanted, unless it turns out to be a result.
        if (entrant.form != Form::kEngine && !entrants_.front().deliverable())
          entrant.attempt([&] { workshop_.measure(entrant); });
      } else {
        write(entrant);
        progress_.advance(0.5);
        if (entrant.standing()) start(entrant);
      }
      if (entrant.form == Form::kSimplifiedOnnx) report_.rewrite->nodes_after = entrant.candidate.nodes;
      if (entrant.names_of_copies) refuse_unsuited_file(entrant);
    }
  }

  void write(Entrant& entrant) {
    progress_.step(text("building {}", entrant.candidate.name));
    entrant.attempt([&] { workshop_.write(entrant); });
  }

  void refuse_unsuited_file(Entrant& given) {
    const std::vector<Violation> found = violations(subject_.graph(), target_);
    std::string reason =
        options_.shape.empty() ? "a data file's name is needed for another file" : "it does not have the fixed sizes";
    if (!found.empty()) {
      reason = text("{} cannot run its {}: {}", target_.name, found.front().op, found.front().reason);
      given.names_of_copies.emplace();
    }
    if (given.standing() && !given.deliverable())
      report_.notes.push_back(text("The file as given could not be a result, since {}.", reason));
  }

  // A runtime that has no result so far gets one that was not run. With no times to go by, that is the baseline on
  // the CPU, and on any other target what was made for it.
  void write_fallbacks() {
    const auto is_settled = [&](const Entrant& unwritten) {
      return std::ranges::any_of(entrants_, [&](const Entrant& each) {
        const bool unfit = !target_.is_cpu() && &each == &entrants_.front();
        return each.candidate.runtime == unwritten.candidate.runtime && each.deliverable() && !unfit &&
               (!each.is_lossy() || orders_loss(options_));
      });
    };
    for (Entrant& entrant : lossless()) {
      const bool passed_over = !target_.is_cpu() && entrant.form != Form::kFusedOnnx;
      if (entrant.standing() && entrant.files.empty() && !passed_over && !is_settled(entrant)) write(entrant);
    }
  }

  std::vector<AnsweredProbe> trial_calls(Entrant& witness) {
    std::vector<AnsweredProbe> calls;
    for (const Case& each : cases().all) {
      if (each.is_sample) continue;
      AnsweredProbe& call = calls.emplace_back(each.inputs);
      if (!each.may_be_stored || workshop_.has_randomness()) continue;
      witness.attempt([&] {
        const std::vector<Tensor> answers = witness.runner->run(each.inputs);
        for (const Port& port : witness.runner->signature().outputs)
          call.outputs.push_back({port.name, answers[call.outputs.size()]});
      });
    }
    return calls;
  }

  // Right values come from the CPU. Where the device is absent, the baseline's file has nothing more to show.
  void start_witness(Entrant& baseline) {
    Entrant& witness = witness_.emplace(baseline);
    witness.is_witness = true;
    witness.attempt([&] { workshop_.start_for_comparing(witness, false); });
    if (is_absent()) {
      baseline.candidate.reason = subject_.device.absence;
      return;
    }
    workshop_.set_trial_calls(trial_calls(witness));
    baseline.attempt([&] { workshop_.start_for_comparing(baseline, false); });
  }

  void start(Entrant& entrant) {
    if (!target_.is_cpu() && &entrant == &entrants_.front()) return start_witness(entrant);
    entrant.attempt([&] { workshop_.start_for_comparing(entrant, false); });
    // That ONNX Runtime cannot load the user's file, which may need a library of operators, says nothing against it.
    const bool as_baseline_does =
        target_.is_cpu() && entrant.form != Form::kEngine && !subject_.given_files.empty() && !entrants_.front().runner;
    if (entrant.standing() || !as_baseline_does) return;
    entrant.candidate.status = Status::kUnverified;
    // The baseline's reason names the user's file, and not one that is about to be removed.
    if (const std::string& reason = entrants_.front().candidate.reason; !reason.empty())
      entrant.candidate.reason = reason;
  }

  // The baseline, or what matched the right values where that is not running.
  const Runner* trusted_runner() const { return first_runner(Status::kOk); }

  const Runner* first_runner(std::optional<Status> status = std::nullopt) const {
    if (witness_ && witness_->runner) return witness_->runner.get();
    const auto found = std::ranges::find_if(entrants_, [&](const Entrant& each) {
      return each.runner && status.value_or(each.candidate.status) == each.candidate.status;
    });
    return found == entrants_.end() ? nullptr : found->runner.get();
  }

  const Cases& cases() {
    if (!cases_)
      cases_ = choose_cases(*samples_, {true, options_.workload}, subject_.rewrite ? first_runner() : nullptr);
    return *cases_;
  }

  void check() {
    if (first_runner() == nullptr) return;
    progress_.step("checking the candidates");
    workload_ = cases().workload;
    make_pasts_real(cases().all, *first_runner());
    if (witness_) entrants_.insert(entrants_.begin(), std::move(*witness_));
    probes_ = check_entrants(subject_, cases().all, entrants_, workshop_.onnxruntime_opener(), report_, progress_);
    if (witness_) dismiss_witness();
    CheckRecord& record = report_.check;
    record.samples = std::min(record.samples, samples_->size());  // A fixed batch size repeats some.
    record.samples_description = samples_->description();
    record.not_checked = cases().left_out;
  }

  void dismiss_witness() {
    Entrant& witness = witness_.emplace(std::move(entrants_.front()));
    entrants_.erase(entrants_.begin());
    Candidate& baseline = entrants_.front().candidate;
    if (is_absent() && witness.runner)
      std::tie(baseline.loss, baseline.budget) = std::tie(witness.candidate.loss, witness.candidate.budget);
    if (witness.candidate.status == Status::kRejected && is_absent())
      entrants_.front().drop(Status::kRejected, witness.candidate.reason);
    // The lossy candidates need the memory.
    if (witness.runner) leave_the_emulator();
  }

  // What passed there has still not run on its device.
  void leave_the_emulator() {
    for (Entrant& entrant : entrants_) {
      if (const std::string absence = entrant.absence(); !absence.empty()) {
        entrant.candidate.emulated = true;
        entrant.drop(Status::kUnverified, absence);
      } else if (entrant.runner) {
        entrant.candidate.placement = entrant.runner->placement();
      }
    }
  }

  void lower_precision() {
    if (std::ranges::none_of(entrants_, &Entrant::standing)) return;
    const std::string& reason = (witness_ ? *witness_ : entrants_.front()).candidate.reason;
    const TrialSetting setting{.subject = subject_,
                               .samples = samples_ ? &*samples_ : nullptr,
                               .baseline = trusted_runner(),
                               .reason_not_to_run = reason.empty() ? "no lossless candidate passed its check" : reason,
                               .probes = probes_,
                               .gains_speed = [this](const Entrant& lossy) { return race().gains_speed(lossy); },
                               .engine_is_sound = exact_engine() == nullptr || exact_engine()->standing(),
                               .stored = &stored_};
    std::ranges::move(try_precisions(setting, workshop_, report_, progress_), std::back_inserter(entrants_));
  }

  void show_answers() {
    if (!subject_.is_language_model() || results_.best == nullptr || trusted_runner() == nullptr) return;
    progress_.step("comparing a few answers");
    compare_answers(host_, subject_, *trusted_runner(), results_.delivered, report_);
  }

  void deliver(Entrant& entrant) {
    Candidate& candidate = entrant.candidate;
    if (entrant.is_lossy()) {
      record_checksums(candidate, entrant.files);
      for (auto& [name, sum] : std::exchange(candidate.checksums, {})) candidate.checksums[subject_.place / name] = sum;
    }
    entrant.deliver(output_, subject_.place);
    if (!target_.is_cpu()) write_settings(target_, candidate.precision, output_.stage(subject_.place / kSettingsFile));
    if (!target_.is_cpu() && !candidate.placement.empty() && candidate.placement.front().operators.empty()) {
      progress_.warn(text("{} took no node of {}, which ran on the CPU", target_.provider, candidate.name));
    }
    report_.notes.insert(report_.notes.end(), entrant.notes.begin(), entrant.notes.end());
    warn_of_result(entrant, entrants_.front().timing, options_, progress_);
  }

  void store_probes() {
    if (report_.check.values_from.empty()) return;
    try {
      if (probes_.empty()) fail("none is small enough");
      write_probes(probes_, output_.stage(subject_.place / kProbesFile));
    } catch (const Error& error) {
      report_.notes.push_back(text("No probes were stored for `verify`: {}.", error.what()));
    }
  }

  void warn_of_losses() {
    std::map<std::string, std::vector<std::string>> not_run;
    for (const Entrant& entrant : entrants_) {
      const Candidate& candidate = entrant.candidate;
      const bool passed_over = entrant.is_lossy() && std::ranges::count(results_.delivered, &entrant) == 0;
      if (candidate.status == Status::kUnverified && !passed_over) not_run[candidate.reason].push_back(candidate.name);
      // Missing the budget is an ordinary result of trying a precision.
      const bool expected = entrant.is_lossy() && candidate.status == Status::kRejected && results_.best != nullptr;
      if (!entrant.standing() && !expected)
        progress_.warn(text("{} {}: {}", candidate.name, candidate.status, candidate.reason));
    }
    for (const auto& [reason, names] : not_run) {
      // What holds for the whole job is said once, and not for each part.
      if (reason != subject_.device.absence && (options_.check || subject_.place.empty()))
        progress_.warn(text("{} unverified: {}", join(names), reason));
      report_.check.not_checked.push_back(
          text("{} did not run{}: {}.", join(names), target_.is_cpu() ? "" : " on the device", reason));
    }
  }

  void finish() {
    warn_of_losses();
    for (Entrant& entrant : entrants_) {
      if (entrant.form != Form::kEngine) entrant.candidate.settings = target_.settings(entrant.candidate.precision);
    }
    if (results_.best != nullptr) {
      report_.ok = true;
      report_.best = results_.best->candidate.name;
      for (Entrant* result : results_.delivered) deliver(*result);
      store_probes();
    }
    for (const Entrant& entrant : entrants_) report_.candidates.push_back(entrant.candidate);
  }

  Host& host_;
  const Subject& subject_;
  const BuildOptions& options_;
  const Target& target_;
  Progress& progress_;
  std::optional<Samples> samples_;
  std::optional<Cases> cases_;
  Workload workload_;
  std::vector<AnsweredProbe> probes_;
  Report report_;
  OutputFolder& output_;
  StoredWork& stored_;
  Workshop workshop_;
  std::vector<Entrant> entrants_;
  size_t lossless_count_;
  /// On any target but the CPU: the baseline's file on the CPU.
  std::optional<Entrant> witness_;
  Results results_;
};

}  // namespace

Report hold_contest(Host& host, const Subject& subject, std::optional<Samples> samples, OutputFolder& output,
                    StoredWork& stored, Progress& progress) {
  Report report = Contest(host, subject, std::move(samples), output, stored, progress).run();
  std::filesystem::remove_all(output.scratch());  // The next part needs the room.
  return report;
}

}  // namespace burnish
