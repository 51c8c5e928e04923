#include "workflow/candidates/trials.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/machine.h"
#include "measure/noise_floor.h"
#include "measure/weights.h"
#include "passes/settle_randomness.h"
#include "workflow/candidates/stored_candidates.h"
#include "workflow/job/kept_by_user.h"
#include "workflow/job/pipeline_options.h"
#include "workflow/lossy/methods.h"
#include "workflow/lossy/mix_search.h"
#include "workflow/lossy/sample_plan.h"
#include "workflow/reports/lossy_record.h"
#include "workflow/sources/obstacles.h"
#include "workflow/sources/stored_precision.h"

namespace burnish {
namespace {

constexpr int64_t kLeastRealisticSamples = 32;
/// int4 loses at least this many times what int8 does: 256 by their steps, less what small blocks win back.
constexpr double kInt4OverInt8 = 40;

class Trials {
 public:
  Trials(const TrialSetting& setting, Workshop& workshop, Report& report, Progress& progress)
      : setting_(setting),
        ordered_(orders_loss(setting.subject.options)),
        workshop_(workshop),
        report_(report),
        progress_(progress),
        stored_(setting.stored, setting.subject, workshop),
        graph_(workshop.raised()),
        work_{graph_,
              layers_of(graph_),
              {},
              false,
              setting.engine_is_sound && engine_obstacle(setting.subject.graph()).empty(),
              setting.subject.options,
              progress,
              &setting.subject.graph(),
              setting.subject.device.target},
        kept_by_user_(layers_kept_by_user(setting.subject.graph(), graph_, work_.layers, setting.subject.options)) {
    for (const Layer& layer : work_.layers) all_layers_.push_back(&layer);
    work_.is_for_gpu_engine = setting.subject.device.gpu.has_value();
    work_.shared_layers = setting.subject.shared_layers.get();
    work_.generates = setting.subject.is_language_model() || work_.shared_layers != nullptr;
  }

  std::vector<Entrant> run() {
    const auto is_lossless = [](const Candidate& each) { return each.method.empty(); };
    if (follows() && std::ranges::all_of(setting_.subject.leading_results, is_lossless)) return {};
    if (const std::string reason = ordered_ || follows() ? "" : reason_to_stay_lossless(); !reason.empty()) {
      report_.notes.push_back(text("Precision auto stayed lossless: {}.", reason));
      return {};
    }
    plan_samples();
    std::vector<std::unique_ptr<Method>> methods = methods_for(work_);
    std::erase_if(methods, [&](const auto& method) {
      return method->traits().form == Form::kEngine ? !setting_.engine_is_sound : setting_.engine_only;
    });
    double largest_share = 0;
    for (const auto& method : methods) largest_share = std::max(largest_share, share_of(layers_for(*method)));
    for (std::unique_ptr<Method>& method : methods) {
      if (is_worth_trying(*method, std::min(largest_share, kLeastShareOfOrder))) try_method(*method);
      method.reset();
    }
    return std::move(entrants_);
  }

 private:
  bool follows() const { return !setting_.subject.leading_results.empty(); }

  const Candidate* leading_result(const Method& method) const {
    const std::vector<Candidate>& results = setting_.subject.leading_results;
    const auto found = std::ranges::find(results, method.traits().name, &Candidate::name);
    return found == results.end() ? nullptr : &*found;
  }

  // Nothing is kept in fp32 yet, unless the part that this one follows kept it.
  Mix first_mix(const Method& method) const {
    Mix mix{layers_for(method)};
    if (!follows()) return mix;
    for (const KeptPart& kept : leading_result(method)->kept) {
      if (std::erase_if(mix.lowered, [&](const Layer* layer) { return layer->name == kept.name; }) > 0)
        mix.kept.push_back(kept);
    }
    return mix;
  }

  std::string reason_to_stay_lossless() const {
    if (matmul_weights(all_layers_) == 0) return "the model has no fp32 weights of a matrix product or a convolution";
    if (setting_.baseline == nullptr) return setting_.reason_not_to_run;
    if (work_.target.preferred_precision == "fp32" && !work_.target.is_cpu())
      return text("{} prefers fp32", work_.target.name);
    if (work_.target.is_cpu() && setting_.samples->calls() != nullptr && is_diffusion_model({&setting_.subject, 1})) {
      return "each step of a picture builds on the errors of the last, so on the CPU a lower precision must be named";
    }
    if (!setting_.samples->realistic()) return "made-up inputs cannot show what a lower precision loses; give --data";
    const int64_t count = distinct_samples(*setting_.samples);
    if (count >= kLeastRealisticSamples) return "";
    return text("it takes {} different samples to judge a lower precision, and there are {}", kLeastRealisticSamples,
                count);
  }

  // Measuring ranges would hold all of the weights, and activations as large.
  bool is_only_converted() const {
    constexpr int64_t kLargeBytes = int64_t{2} << 30;
    return !work_.options.check && (setting_.samples->calls() != nullptr || weight_bytes(graph_) > kLargeBytes);
  }

  void plan_samples() {
    if (setting_.samples == nullptr || kCopiesOfWeights * weight_bytes(graph_) > available_memory() ||
        is_only_converted())
      work_.runs_on_engine = false;
    if (setting_.samples == nullptr) return;
    plan_.emplace(setting_.subject, *setting_.samples, all_layers_);
    work_.calibration = plan_->calibration();
    work_.realistic = setting_.samples->realistic();
    if (plan_->affords_search())
      work_.quick_exam = [this](const Runner& runner) { return plan_->quick_against(runner); };
  }

  void record_split(int64_t answered) {
    if (report_.split) return;
    report_.split = plan_->record();
    if (const int64_t unanswered = report_.split->held_out - answered; unanswered > 0) {
      report_.check.not_checked.push_back(
          text("The baseline has no answer for {} of the held-out samples.", unanswered));
      report_.split->held_out = answered;
    }
    if (plan_->overlaps()) progress_.warn("there are too few samples to hold any out, so the loss may be understated");
    if (!work_.realistic) progress_.warn("the loss was measured on made-up inputs; give real ones with --data");
  }

  // Rounding a table gains no speed, so `auto` spends none of the budget on one, unless it would be stored twice.
  LayerList layers_for(const Method& method) const {
    LayerList layers = all_layers_;
    std::erase_if(layers, [&](const Layer* layer) {
      return !method.takes(*layer) || kept_by_user_.contains(layer) ||
             (!ordered_ && layer->kind == Layer::Kind::kTable && layer->tied == nullptr &&
              work_.shared_layers == nullptr);
    });
    return layers;
  }

  double share_of(const LayerList& layers) const {
    const int64_t all = matmul_weights(all_layers_);
    return all == 0 ? 1 : static_cast<double>(matmul_weights(layers)) / static_cast<double>(all);
  }

  bool is_worth_trying(const Method& method, double least_share) {
    if (follows()) return leading_result(method) != nullptr;
    const Method::Traits traits = method.traits();
    const LayerList layers = layers_for(method);
    if (layers.empty() && !method.traits().computes_in_half) return false;
    if (share_of(layers) < (ordered_ ? least_share : least_share / 2)) return false;
    if (ordered_) return setting_.baseline != nullptr || !has_entrant_in(traits.form);
    if (traits.form != Form::kEngine && work_.target.is_cpu() && workshop_.onnxruntime_version().empty()) return false;
    if (traits.precision != "int4" || least_int8_share_ * kInt4OverInt8 <= 1) return true;
    report_.notes.push_back(text("{} was not tried, as int8 already uses too much of the budget.", traits.name));
    return false;
  }

  bool has_entrant_in(Form form) const {
    return std::ranges::any_of(entrants_, [&](const Entrant& each) { return each.form == form && each.standing(); });
  }

  bool can_grade() const { return plan_ && setting_.baseline != nullptr; }

  void try_method(Method& method) {
    const Method::Traits traits = method.traits();
    Entrant entrant(traits.form);
    entrant.candidate.name = traits.name;
    entrant.candidate.precision = traits.precision;
    entrant.candidate.method = traits.description;
    entrant.candidate.reason = setting_.baseline == nullptr
                                   ? setting_.reason_not_to_run
                                   : workshop_.reason_not_to_run(traits.form, kCopiesOfWeights);
    std::optional<Findings> findings = entrant.candidate.reason.empty() ? stored_.recall(entrant) : std::nullopt;
    if (findings) {
      progress_.step(text("taking {} from the cache", traits.name));
    } else {
      progress_.step(text("building {}", traits.name));
      findings.emplace();
      const bool may_run = entrant.candidate.reason.empty();
      entrant.attempt([&] { make(entrant, method, *findings); });
      if (may_run) stored_.remember(entrant, *findings);
    }
    if (findings->mixed) mixed_.insert(entrant.form);
    if (findings->answered) record_split(*findings->answered);
    least_int8_share_ = std::min(least_int8_share_, findings->whole_int8_share.value_or(INFINITY));
    entrants_.push_back(std::move(entrant));
  }

  void make(Entrant& entrant, Method& method, Findings& findings) {
    const Method::Traits traits = method.traits();
    Mix mix = first_mix(method);
    const bool has_room = traits.spreads_bits && method.spread_bits(mix.lowered, can_grade() ? plan_->margin() : 0);
    build(entrant, method, mix);
    if (setting_.baseline == nullptr || (!entrant.runner && !work_.runs_on_engine)) return;
    if (has_room && !selection_grade(entrant, method, mix).fits()) {
      method.spread_bits(mix.lowered, 0);
      build(entrant, method, mix);
    }
    const bool may_mix = !follows() && !traits.spreads_bits && is_worth_mixing(entrant, mix);
    bool selected = may_mix && selection_grade(entrant, method, mix).fits();
    if (may_mix && !selected) {
      progress_.step(text("finding the layers that {} must leave in fp32", traits.name));
      findings.mixed = true;
      Mix found = search(method, mix.lowered);
      selected = !found.lowered.empty();
      if (selected) build(entrant, method, mix = std::move(found));
    }
    conclude(entrant, method, mix, findings);
    if (!ordered_ && !follows() && !selected && entrant.standing()) demand_margin(entrant, method, mix);
  }

  void build(Entrant& entrant, Method& method, const Mix& mix) {
    Lowered lowered = method.lower(mix.lowered);
    Candidate& candidate = entrant.candidate;
    LayerList converted = mix.lowered;
    std::erase_if(converted, [&](const Layer* layer) { return std::ranges::count(lowered.refused, layer) > 0; });
    candidate.share_in_precision = share_of(converted);
    candidate.kept = mix.kept;
    for (const auto& [layer, flag] : kept_by_user_) candidate.kept.push_back({layer->name, text("{} names it", flag)});
    candidate.kept.insert(candidate.kept.end(), lowered.kept.begin(), lowered.kept.end());
    entrant.runner.reset();
    entrant.notes.clear();
    entrant.warnings = std::move(lowered.warnings);
    workshop_.write(entrant, lowered.graph);
    entrant.notes.insert(entrant.notes.end(), lowered.notes.begin(), lowered.notes.end());
    if (!candidate.reason.empty()) return;
    try {
      workshop_.start_for_comparing(entrant, lowered.graph, false);
    } catch (const Error& error) {
      if (!method.traits().computes_in_half || !work_.target.is_cpu()) throw;
      candidate.reason = error.what();
    }
  }

  std::unique_ptr<Runner> emulation(Method& method, const LayerList& layers) const {
    const Graph graph = method.emulate(layers);
    return open_engine(Model{.parts = {{.graph = workshop_.has_randomness() ? settle_randomness(graph) : graph}}},
                       {.threads = setting_.subject.options.threads});
  }

  // A CPU computes half precision in fp32, which hides what hardware that has it would lose.
  std::vector<Answers> worst_answers(const Exam& exam, const Entrant& entrant, Method& method, const Mix& mix) const {
    std::vector<Answers> real = entrant.runner ? exam.answers_of(*entrant.runner) : std::vector<Answers>();
    const bool hides_rounding = method.traits().computes_in_half && entrant.absence().empty();
    if (entrant.runner && !(hides_rounding && work_.runs_on_engine)) return real;
    std::vector<Answers> emulated = exam.answers_of(*emulation(method, mix.lowered));
    return entrant.runner && exam.grade(real).share() > exam.grade(emulated).share() ? real : emulated;
  }

  Grade selection_grade(const Entrant& entrant, Method& method, const Mix& mix) {
    const Exam& exam = plan_->selection(*setting_.baseline);
    return exam.grade(worst_answers(exam, entrant, method, mix), plan_->margin());
  }

  // That it just fits on the held-out samples may be luck.
  void demand_margin(Entrant& entrant, Method& method, const Mix& mix) {
    if (!entrant.grade || !entrant.grade->fits()) return;
    const Grade grade = selection_grade(entrant, method, mix);
    if (grade.fits()) return;
    entrant.grade->shortfall = text(
        "it leaves too little margin: on the selection samples, with a loss of {:.2g}, {} {:.0f}% of the budget of {}",
        grade.loss, grade.has_outliers ? "too many pass ten times" : "it is over", 100 * plan_->margin(), grade.budget);
  }

  bool is_worth_mixing(const Entrant& entrant, const Mix& whole) {
    // A mix of any other precision would hardly be faster than int8.
    if (!ordered_ && entrant.candidate.precision != "int8") return false;
    if (!work_.runs_on_engine || whole.lowered.size() < 2 || most_kept(whole.lowered) < 0) return false;
    if (!plan_->affords_search()) return false;
    // A mix can only be slower than the whole, and a search takes long, so `auto` allows each runtime one.
    return ordered_ || (!mixed_.contains(entrant.form) && setting_.gains_speed(entrant));
  }

  int64_t most_kept(const LayerList& layers) const {
    const double floor = ordered_ ? kLeastShareOfOrder * static_cast<double>(matmul_weights(all_layers_)) : 0;
    return matmul_weights(layers) - static_cast<int64_t>(std::ceil(floor));
  }

  Mix search(Method& method, const LayerList& layers) {
    const auto grader = [&](const Exam& exam) {
      return [&](const LayerList& lowered) {
        return exam.grade(exam.answers_of(*emulation(method, lowered)), plan_->margin());
      };
    };
    return search_mix(layers, most_kept(layers),
                      {grader(plan_->quick(*setting_.baseline)), grader(plan_->selection(*setting_.baseline)),
                       [&](double done) { progress_.advance(done); }});
  }

  void conclude(Entrant& entrant, Method& method, const Mix& mix, Findings& findings) {
    Candidate& candidate = entrant.candidate;
    const Exam& exam = plan_->held_out(*setting_.baseline);
    findings.answered = exam.size();
    if (const auto doubt = exam.doubt())
      entrant.warnings.push_back(text("{} may be over budget: {}", candidate.name, *doubt));
    const std::vector<Answers> answers = worst_answers(exam, entrant, method, mix);
    const Grade& grade = entrant.grade.emplace(exam.grade(answers));
    if (std::isfinite(grade.loss)) {
      candidate.loss = grade.loss;
      candidate.meaning = exam.explain(answers);
    }
    candidate.budget = grade.budget;
    candidate.has_outliers = grade.has_outliers;
    if (candidate.precision == "int8" && mix.kept.empty()) findings.whole_int8_share = grade.share();
    if (std::isinf(grade.loss) || (ordered_ && (grade.share() > kBudgetsOfBrokenModel || grade.breaks_limit))) {
      return entrant.drop(Status::kRejected, grade.shortfall);
    }
    if (!entrant.runner) return;
    record_probe_errors(candidate, *entrant.runner, setting_.probes, report_);
    for (const auto& [output, error] : candidate.probe_errors) {
      if (!std::isfinite(error))
        return entrant.drop(Status::kRejected, text("on a probe, '{}' is not finite, or of another shape", output));
    }
    candidate.status = Status::kOk;
  }

  // Its own, and what a runtime makes of them.
  static constexpr int kCopiesOfWeights = 2;

  const TrialSetting& setting_;
  bool ordered_;
  Workshop& workshop_;
  Report& report_;
  Progress& progress_;
  StoredCandidates stored_;
  Graph graph_;
  Workpiece work_;
  std::map<const Layer*, std::string> kept_by_user_;
  LayerList all_layers_;
  std::optional<SamplePlan> plan_;
  std::vector<Entrant> entrants_;
  std::set<Form> mixed_;
  double least_int8_share_ = INFINITY;
};

}  // namespace

std::vector<Entrant> try_precisions(const TrialSetting& setting, Workshop& workshop, Report& report,
                                    Progress& progress) {
  const std::string& asked = setting.subject.options.precision;
  if (asked == "fp32" || (asked == precision_of(setting.subject.graph()) && setting.subject.options.keep_io_types))
    return {};
  return Trials(setting, workshop, report, progress).run();
}

}  // namespace burnish
