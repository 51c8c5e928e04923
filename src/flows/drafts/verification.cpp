#include "flows/drafts/verification.h"

#include <algorithm>

#include "base/machine.h"
#include "flows/chain.h"
#include "flows/drafts/opening.h"
#include "flows/drafts/specimens.h"
#include "flows/drafts/successor.h"
#include "flows/fitting.h"
#include "measure/weights.h"
#include "passes/outputs.h"
#include "workflow/candidates/checking.h"
#include "workflow/candidates/convert.h"
#include "workflow/samples/input_hints.h"
#include "workflow/sources/obstacles.h"

namespace burnish::flows {
namespace {

namespace fs = std::filesystem;

// The logits of a passage take hundreds of megabytes.
constexpr size_t kMostPassagesJudged = 4;

std::string reason_not_to_run(const Graph& graph) {
  const int64_t needed = kCopiesWhileLoading * weight_bytes(graph);
  if (needed > available_memory()) return text("the check would need about {} MB of memory", needed / 1'000'000);
  return feeding_obstacle(graph);
}

std::vector<Batch> made_up_probes(Host& host, const Signature& signature, const Graph* hints, const Runner* baseline) {
  Samples samples(host, signature, {}, {}, hints);
  const std::vector<Case> cases = choose_cases(samples, {}, hints == nullptr || hints->origin ? baseline : nullptr).all;
  if (baseline != nullptr) make_pasts_real(cases, *baseline);
  std::vector<Batch> probes(cases.size());
  std::ranges::transform(cases, probes.begin(), &Case::inputs);
  return probes;
}

// What the earlier piece takes, at the sizes that the step has fixed.
Signature narrowed_signature(const Piece& before, const Piece& after) {
  Signature signature = signature_for_samples(signature_of(before.graph), &before.graph);
  const Signature later = signature_of(after.graph);
  for (Port& port : signature.inputs) {
    const auto same = std::ranges::find(
        later.inputs, after.inputs.contains(port.name) ? after.inputs.at(port.name) : port.name, &Port::name);
    if (same == later.inputs.end() || !same->type.shape || same->type.rank() != port.type.rank()) continue;
    for (int64_t axis = 0; axis < port.type.rank(); ++axis) {
      if (same->type.dim(axis).value()) (*port.type.shape)[axis] = same->type.dim(axis);
    }
  }
  return signature;
}

Check worse(Check a, Check b) {
  const auto share = [](const Check& each) { return each.loss.value_or(0) / each.budget.value_or(1); };
  if (a.method.empty() || share(b) > share(a)) std::swap(a, b);
  if (b.status != Status::kOk && a.status == Status::kOk) std::tie(a.status, a.reason) = std::pair(b.status, b.reason);
  return a;
}

// One that does not open is left with no runner.
void wait_until_open(Entrant& witness) {
  witness.attempt([&] { witness.runner->signature(); });
  if (!witness.standing()) witness.runner.reset();
}

Check unverified(std::string reason) { return {.status = Status::kUnverified, .reason = std::move(reason)}; }

/// One piece that a step found, and the one piece or the chain that now does its work.
class Comparison {
 public:
  Comparison(const Workplace& place, const Draft& before, const Piece& found, Draft& after, std::vector<Piece*> heirs,
             Opener& opener)
      : place_(place), before_(before), found_(found), after_(after), heirs_(std::move(heirs)), opener_(opener) {}

  Check run(const DataSet* data) {
    if (const std::string reason = reason_not_to_run(found_.graph); !reason.empty()) return unverified(reason);
    std::array entrants = {Entrant(before_.format == Format::kOnnx ? Form::kPlainOnnx : Form::kEngine),
                           Entrant(after_.format == Format::kEngine ? Form::kEngine : Form::kPlainOnnx)};
    auto& [witness, result] = entrants;
    witness.attempt([&] { witness.runner = opener_.open_witness(before_, found_); });
    result.attempt([&] { open_heirs(); });
    wait_until_open(witness);
    if (!result.standing() && !witness.standing())
      return unverified(text("neither it nor the model before it loads: {}", witness.candidate.reason));
    if (!result.standing()) throw Rejection(text("the result does not load: {}", result.candidate.reason));
    if (!choose_probes(witness.runner.get()))
      return unverified("no inputs could be made up for it, and no data_config suits it");

    const Subject subject = surviving_outputs();
    if (subject.outputs.empty() || (after_.is_lossy && !witness.runner)) {
      for (const Batch& probe : probes_) runner_->run(call_after(heir(), runner_->signature(), probe));
      pass_on_probes();
      return unverified(witness.runner ? "it runs, but has none of the earlier outputs" : witness.candidate.reason);
    }
    // The engine's own way of generating is checked only on a runner that is not wrapped.
    result.runner = after_.format == Format::kEngine && heir().outputs.empty()
                        ? std::shared_ptr<Runner>(runner_)
                        : as_before(signature_of(subject.graph()), heir(), runner_);
    Check check = after_.is_lossy ? measure_loss(subject, *witness.runner, *result.runner, data)
                                  : compare_exactly(subject, entrants);
    check.method =
        text("on {}, with {}",
             after_.format == Format::kOnnx ? place_.venue.place_of(heir().graph) : runner_->runtime(), check.method);
    pass_on_probes();
    return check;
  }

 private:
  const Piece& heir() const { return *heirs_.front(); }

  void open_heirs() {
    std::vector<std::unique_ptr<Worker>> links;
    links.reserve(heirs_.size());
    for (const Piece* piece : heirs_) links.push_back(opener_.open_file(after_, *piece, Purpose::kChecking));
    runner_ = links.size() == 1 ? std::move(links.front()) : std::make_unique<Chain>(std::move(links));
  }

  bool takes(const Batch& call) const {
    return accepts(runner_->signature(), call_after(heir(), runner_->signature(), call));
  }

  bool choose_probes(const Runner* witness) {
    std::ranges::copy_if(found_.probes, std::back_inserter(probes_), [&](const Batch& probe) { return takes(probe); });
    if (probes_.empty() && !found_.probes.empty())
      probes_ = made_up_probes(place_.host, narrowed_signature(found_, heir()), nullptr, witness);
    return !probes_.empty();
  }

  Subject surviving_outputs() const {
    std::vector<size_t> positions;
    for (size_t position = 0; position < found_.graph.output_names.size(); ++position) {
      const auto renamed = heir().outputs.find(found_.graph.output_names[position]);
      if (renamed == heir().outputs.end() || !renamed->second.empty()) positions.push_back(position);
    }
    return positions.empty() ? Subject() : subject_of(before_, {found_.name, select_outputs(found_.graph, positions)});
  }

  Check compare_exactly(const Subject& subject, std::span<Entrant> entrants) {
    std::vector<Case> cases(probes_.size());
    std::ranges::transform(probes_, cases.begin(), [](const Batch& probe) { return Case{probe}; });
    Report report{.environment = describe_environment(place_.venue.limits().threads)};
    check_entrants(
        subject, cases, entrants, [&](const Graph& graph) { return opener_.open_like_witness(before_, graph); }, report,
        place_.progress);
    const Candidate& result = entrants.back().candidate;
    if (!entrants.back().standing()) throw Rejection(result.reason);
    return {.status = result.status,
            .reason = result.reason,
            .method = text("{} probes", cases.size()),
            .loss = result.loss,
            .budget = result.budget};
  }

  Check measure_loss(const Subject& subject, const Runner& witness, const Runner& result, const DataSet* data) const {
    std::vector<std::string> all;
    std::ranges::transform(subject.outputs, std::back_inserter(all), &OutputRole::name);
    std::vector<LossMeter> meters;
    std::ranges::transform(subject.outputs, std::back_inserter(meters),
                           [](const OutputRole& role) { return LossMeter(role.kind); });
    const auto examine = [&](const Batch& call, bool counts) {
      const std::vector<Tensor> expected = witness.run(call, all);
      const std::vector<Tensor> actual = result.run(call, all);
      for (size_t position = 0; position < all.size(); ++position) {
        const Tensor& right = expected[position];
        if (right.shape != actual[position].shape)
          throw Rejection(text("'{}' has the shape {}, not {}", all[position], actual[position].shape, right.shape));
        const std::optional<std::string> fault =
            find_non_finite(right) ? std::nullopt : find_non_finite(actual[position]);
        if (fault) throw Rejection(text("'{}' holds {} where it was finite", all[position], *fault));
        const Tensor* mask = subject.outputs[position].per_token ? find_tensor(call, subject.mask) : nullptr;
        if (counts)
          meters[position].add(right, actual[position],
                               mask != nullptr && mask->shape.back() == right.shape[1] ? mask : nullptr);
      }
    };
    Specimens specimens = specimens_for(place_.host, before_, found_, data);
    std::erase_if(specimens.held_out, [&](const Batch& call) { return !takes(call); });
    if (subject.is_language_model() && specimens.realistic && specimens.held_out.size() > kMostPassagesJudged) {
      specimens.held_out.resize(kMostPassagesJudged);
      specimens.description = text("{} of {}", kMostPassagesJudged, specimens.description);
    }
    const bool has_samples = !specimens.held_out.empty() && (specimens.realistic || data != nullptr);
    for (const Batch& probe : probes_) examine(probe, !has_samples);
    for (const Batch& call : has_samples ? specimens.held_out : std::vector<Batch>()) examine(call, true);

    Check check;
    for (size_t position = 0; position < all.size(); ++position) {
      const OutputRole& role = subject.outputs[position];
      if (!role.counted) continue;
      const double loss = meters[position].mean();
      if (loss > kBudgetsOfBrokenModel * role.budget) {
        throw Rejection(text("the model is broken: the loss of '{}' is {:.2g}, over {} times the budget of {}",
                             role.name, loss, kBudgetsOfBrokenModel, role.budget));
      }
      check = worse(check, {.method = has_samples ? specimens.description : "made-up inputs",
                            .is_lossy = true,
                            .loss = loss,
                            .budget = role.budget});
    }
    return check;
  }

  void pass_on_probes() {
    const auto* chain = dynamic_cast<const Chain*>(runner_.get());
    for (const Batch& probe : probes_) {
      const Batch call = call_after(heir(), runner_->signature(), probe);
      const std::vector<Batch> calls = chain != nullptr ? chain->calls_for(call) : std::vector<Batch>(1, call);
      for (size_t index = 0; index < heirs_.size(); ++index) heirs_[index]->probes.push_back(calls[index]);
    }
    if (chain == nullptr && !found_.workload.empty() && takes(found_.workload))
      heirs_.front()->workload = call_after(heir(), runner_->signature(), found_.workload);
  }

  const Workplace& place_;
  const Draft& before_;
  const Piece& found_;
  Draft& after_;
  std::vector<Piece*> heirs_;
  Opener& opener_;
  std::shared_ptr<Worker> runner_;
  std::vector<Batch> probes_;
};

}  // namespace

void supply_missing_probes(const Workplace& place, Draft& draft, const DataSet* data) {
  constexpr int64_t kRowsOfData = 2;
  const TemporaryFolder scratch;
  Opener opener(place, scratch.path());
  for (Piece& piece : draft.pieces) {
    if (!piece.probes.empty() || !reason_not_to_run(piece.graph).empty()) continue;
    const Signature signature = signature_of(piece.graph);
    Entrant witness(Form::kPlainOnnx);
    witness.attempt([&] { witness.runner = opener.open_witness(draft, piece); });
    wait_until_open(witness);
    try {
      piece.probes = made_up_probes(place.host, signature, &piece.graph, witness.runner.get());
    } catch (const Error&) {
      if (data == nullptr || data->folder.empty() || draft.pieces.size() > 1) continue;
      for (const Example& example : spread_examples(*data, kRowsOfData))
        piece.probes.push_back(fit_to(signature, example.inputs));
    }
  }
}

Check verify_step(const Workplace& place, const Draft& before, Draft& after, const DataSet* data,
                  const fs::path& scratch) {
  for (Piece& piece : after.pieces) std::tie(piece.probes, piece.workload) = std::pair(std::vector<Batch>(), Batch());
  Opener opener(place, scratch);
  Check check;
  for (const Piece& found : before.pieces) {
    std::vector<Piece*> heirs;
    for (Piece& piece : after.pieces) {
      if (piece.stands_for.empty() ? piece.name == found.name : std::ranges::count(piece.stands_for, found.name) > 0)
        heirs.push_back(&piece);
    }
    if (heirs.empty()) continue;
    try {
      check = worse(check, Comparison(place, before, found, after, std::move(heirs), opener).run(data));
    } catch (const Rejection& rejection) {
      throw Rejection(before.pieces.size() > 1 ? text("{}: {}", found.name, rejection.what()) : rejection.what());
    }
  }
  check.is_lossy = after.is_lossy;
  if (check.status == Status::kOk && after.format == Format::kOnnx && !place.venue.absence().empty()) {
    std::tie(check.status, check.reason) = std::pair(Status::kUnverified, place.venue.absence());
  }
  return check;
}

}  // namespace burnish::flows
