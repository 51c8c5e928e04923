#include "workflow/export/exported_part.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/error.h"
#include "passes/decompose.h"
#include "targets/lower.h"
#include "targets/refused.h"
#include "workflow/candidates/checking.h"
#include "workflow/candidates/convert.h"
#include "workflow/export/arrangement.h"
#include "workflow/export/decoder_pair.h"
#include "workflow/export/stand_in.h"
#include "workflow/lossy/half_method.h"
#include "workflow/lossy/methods.h"
#include "workflow/sources/decoder_files.h"
#include "workflow/sources/stored_precision.h"

namespace burnish {

namespace fs = std::filesystem;

namespace {

constexpr int64_t kOpsetOfLayerNormalization = 17;

}  // namespace

ExportedPart::ExportedPart(Host& host, const Subject& subject, const ExportFlags& flags, fs::path scratch,
                           Progress& progress)
    : host_(host),
      subject_(subject),
      flags_(flags),
      progress_(progress),
      workshop_(host, subject, std::move(scratch)),
      report_(start_report("export", subject)),
      baseline_(subject.rewrite ? Form::kPlainOnnx : Form::kEngine),
      result_(flags.fuses() ? Form::kFusedOnnx : Form::kPlainOnnx) {
  result_.candidate.reason = workshop_.reason_not_to_run(result_.form, kCopiesWhileLoading);
  result_.candidate.precision = precision_of(subject.graph());
}

void ExportedPart::choose_calls(const ExportedPart* before) {
  if (!is_checked()) return;
  if (subject_.rewrite) return run_given_file(before);
  cases_ = probes_for(host_, subject_, nullptr, report_);
}

void ExportedPart::run_given_file(const ExportedPart* before) {
  baseline_.attempt([&] {
    workshop_.write(baseline_);
    const std::unique_ptr<Runner> given = workshop_.start(baseline_, true);
    if (onnx_name(subject_) != kDecoderWithPastFile) {
      cases_ = probes_for(host_, subject_, given.get(), report_);
    } else if (before != nullptr && before->right_values_) {
      cases_ = next_steps(given->signature(), before->cases_, *before->right_values_);
    } else {
      fail("the decoder of the first step gave no caches");
    }
    right_values_ = record_answers(*given, cases_);
  });
  result_.candidate.reason = baseline_.candidate.reason;
}

Graph ExportedPart::lowered() {
  Graph graph = subject_.graph();
  const Target& target = subject_.device.target;
  if (flags_.opset > 0 && flags_.opset < kOpsetOfLayerNormalization && flags_.dtype == "fp32" && !flags_.fuses()) {
    graph = decompose(graph, [](const Graph&, const Node& node) { return !node.is("LayerNorm"); });
  }
  if (!subject_.rewrite) {
    graph = flags_.dtype != "fp32" ? narrowed()
            : flags_.fuses()       ? lower_for_target(graph, target)
                                   : decompose_refused(lower_to_plain_onnx(graph), target);
  }
  result_.candidate.nodes = node_count(graph);
  result_.candidate.fused = fused_operators(graph);
  return graph;
}

Graph ExportedPart::narrowed() {
  BuildOptions options = subject_.options;
  options.keep_io_types = false;
  const Workpiece work{.graph = subject_.graph(),
                       .layers = layers_of(subject_.graph()),
                       .calibration = {cases_.size(), [this](size_t index) { return cases_[index].inputs; }},
                       .runs_on_engine = is_checked(),
                       .options = options,
                       .progress = progress_};
  std::vector<const Layer*> layers;
  layers.reserve(work.layers.size());
  for (const Layer& layer : work.layers) layers.push_back(&layer);
  const auto method = onnx_half_method(work, flags_.dtype == "fp16" ? DType::kFloat16 : DType::kBFloat16);
  Lowered lowered = method->lower(layers);
  Candidate& candidate = result_.candidate;
  candidate.name = method->traits().name;
  candidate.precision = flags_.dtype;
  candidate.method = method->traits().description;
  candidate.kept = std::move(lowered.kept);
  for (const std::string& warning : lowered.warnings) {
    // `export` has no samples of the user's to measure on.
    const std::string said = warning.contains("--data") ? warning + " to `burnish optimize`" : warning;
    if (std::ranges::count(progress_.warnings(), said) == 0) progress_.warn(said);
  }
  return std::move(lowered.graph);
}

std::unique_ptr<Runner> ExportedPart::open_on_engine(const Graph& graph) const {
  return open_engine(subject_.with_graph(graph), {.threads = report_.environment.threads});
}

void ExportedPart::record_right_values() {
  if (!is_checked() || subject_.rewrite) return;
  baseline_.attempt([&] {
    const std::unique_ptr<Runner> engine = open_on_engine(subject_.graph());
    make_pasts_real(cases_, *engine);
    right_values_ = record_answers(*engine, cases_);
  });
}

void ExportedPart::check(std::span<const fs::path> files) {
  if (!is_checked()) return;
  progress_.step(text("checking {} on ONNX Runtime against {}", onnx_name(subject_),
                      subject_.rewrite ? "the file as it was given" : "the engine"));
  baseline_.runner = right_values_;
  std::vector<Entrant> entrants = {baseline_};
  for (const fs::path& path : files) {
    Entrant& file = entrants.emplace_back(result_);
    file.files = {path};
    std::unique_ptr<Runner> session;
    file.attempt([&] { session = workshop_.start(file, true); });
    // ONNX Runtime has few bf16 kernels for the CPU, which says nothing against the file.
    if (!session && flags_.dtype == "bf16") file.candidate.status = Status::kUnverified;
    if (!session) continue;
    file.attempt([&] {
      file.runner = record_answers(*standing_in_for(signature_of(subject_.graph()), std::move(session)), cases_);
    });
  }
  const auto written = std::span(entrants).subspan(1);
  if (result_.is_lossy()) {
    for (Entrant& file : written) grade(file);
  } else if (std::ranges::any_of(written, &Entrant::standing)) {
    const Judge::Opener on_engine = [this](const Graph& graph) { return open_on_engine(graph); };
    check_entrants(subject_, cases_, entrants, subject_.rewrite ? workshop_.onnxruntime_opener() : on_engine, report_,
                   progress_);
  }
  const Entrant& worst = *std::ranges::max_element(written, {}, [](const Entrant& each) {
    return std::tuple(!each.standing(), each.candidate.status != Status::kOk, each.candidate.max_error);
  });
  result_.candidate = worst.candidate;
  if (!worst.standing() && files.size() > 1) {
    result_.candidate.reason = text("{}: {}", worst.files.front().filename(), worst.candidate.reason);
  }
  if (flags_.atol && worst.runner && right_values_) compare_with_atol(worst);
}

// A precision that was named is an order: the file fails only if it is broken.
void ExportedPart::grade(Entrant& file) {
  if (!file.runner) return;
  if (!right_values_) return file.drop(Status::kUnverified, text("the engine failed: {}", baseline_.candidate.reason));
  Candidate& candidate = file.candidate;
  report_.check.values_from = "the engine";
  report_.check.probes = std::ssize(cases_);
  double worst_share = -1;
  for (const OutputRole& role : subject_.outputs) {
    LossMeter meter(role.kind);
    for (const Case& each : cases_) {
      const Tensor expected = right_values_->run(each.inputs, {&role.name, 1}).front();
      const Tensor actual = file.runner->run(each.inputs, {&role.name, 1}).front();
      const Difference difference = compare(expected, actual);
      if (std::isinf(difference.error)) {
        return file.drop(Status::kRejected, text("on {}, '{}' {}", each, role.name, difference.description));
      }
      candidate.max_error = std::max(difference.error, candidate.max_error.value_or(0));
      meter.add(expected, actual);
    }
    const double share = meter.mean() / role.budget;
    if (share > kBudgetsOfBrokenModel) {
      return file.drop(Status::kRejected, text("the loss of '{}' is {:.2g}, far over the budget of {}", role.name,
                                               meter.mean(), role.budget));
    }
    if (!role.counted || share <= worst_share) continue;
    worst_share = share;
    candidate.loss = meter.mean();
    candidate.budget = role.budget;
  }
  candidate.status = Status::kOk;
  if (worst_share > 1)
    progress_.warn(text("{} is written as you asked, but is over budget", file.files.front().filename()));
}

// As in Optimum, this only warns.
void ExportedPart::compare_with_atol(const Entrant& file) {
  double largest = 0;
  for (const Case& each : cases_) {
    const std::vector<Tensor> expected = right_values_->run(each.inputs);
    const std::vector<Tensor> actual = file.runner->run(each.inputs);
    for (size_t position = 0; position < expected.size(); ++position) {
      const std::optional<int64_t> worst = compare(expected[position], actual[position]).index;
      if (worst)
        largest = std::max(largest, std::abs(expected[position].real_at(*worst) - actual[position].real_at(*worst)));
    }
  }
  const std::string finding = text("differs from the engine by up to {:.2g}, which is {} --atol {:g}", largest,
                                   largest > *flags_.atol ? "past" : "within", *flags_.atol);
  if (largest > *flags_.atol) return progress_.warn(text("{} {}", file.files.front().filename(), finding));
  report_.notes.push_back(text("The result {}.", finding));
}

Report ExportedPart::conclude(std::span<const fs::path> files, const fs::path& from) {
  Candidate& candidate = result_.candidate;
  candidate.size_bytes = 0;
  for (const fs::path& name : files) {
    *candidate.size_bytes += static_cast<int64_t>(fs::file_size(from / name.filename()));
    if (result_.standing()) candidate.files.push_back(name);
  }
  conclude_with(result_, workshop_, report_, progress_);
  return std::move(report_);
}

}  // namespace burnish
