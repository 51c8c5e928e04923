#include "workflow/verify.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/error.h"
#include "base/interrupt.h"
#include "measure/comparison.h"
#include "workflow/cases.h"
#include "workflow/examinee.h"
#include "workflow/losses_between.h"
#include "workflow/onnx_input.h"
#include "workflow/verify_folder.h"

namespace burnish {
namespace {

std::string names_of(const std::vector<Port>& ports) { return join(ports | std::views::transform(&Port::name)); }

bool has_port(const std::vector<Port>& ports, const std::string& name) {
  return std::ranges::count(ports, name, &Port::name) > 0;
}

// The inputs of the first model, with the sizes that the second fixes.
Signature common_signature(const Examinee& expected, const Examinee& actual) {
  Signature common = signature_of(expected.graph());
  const Signature other = signature_of(actual.graph());
  for (const Port& theirs : other.inputs) {
    const auto own = std::ranges::find(common.inputs, theirs.name, &Port::name);
    if (own == common.inputs.end() && theirs.optional) continue;
    if (own == common.inputs.end() || own->type.dtype != theirs.type.dtype) {
      fail("the models cannot take the same inputs: the first has no {} input '{}'; its inputs are: {}",
           theirs.type.dtype, theirs.name, names_of(common.inputs));
    }
    if (!own->type.shape || !theirs.type.shape || own->type.rank() != theirs.type.rank()) continue;
    for (int64_t axis = 0; axis < own->type.rank(); ++axis) {
      if (!own->type.dim(axis).value() && theirs.type.dim(axis).value())
        (*own->type.shape)[axis] = theirs.type.dim(axis);
    }
  }
  if (std::ranges::none_of(common.outputs, [&](const Port& port) { return has_port(other.outputs, port.name); })) {
    fail("the models have no output in common: one has {}, and the other {}", names_of(common.outputs),
         names_of(other.outputs));
  }
  return common;
}

class Comparison {
 public:
  Comparison(Examinee& expected, const Examinee& actual, std::vector<Case> cases, Verification& result)
      : expected_(expected), actual_(actual), cases_(std::move(cases)), result_(result) {
    for (const Case& each : cases_) batches_.emplace_back(each.inputs);
    for (const Port& output : expected.runner().signature().outputs) {
      (has_port(actual.runner().signature().outputs, output.name) ? outputs_ : lost_).push_back(output.name);
    }
  }

  void run(Progress& progress) {
    for (const Case& each : cases_) {
      check_interrupt();
      progress.advance(1.0 * result_.calls++ / cases_.size());
      result_.mismatch = examine(each);
      if (!result_.mismatch) continue;
      result_.mismatch->message = text("on {}, {}", each, result_.mismatch->message);
      if (!result_.mismatch->output.empty()) measure_losses(progress);
      return;
    }
    if (!lost_.empty()) result_.mismatch = {text("the second model has no output '{}'", lost_.front()), lost_.front()};
  }

 private:
  // The second model may be meant to differ, as a lossy one is.
  void measure_losses(Progress& progress) {
    progress.step("measuring the loss");
    try {
      result_.losses = losses_between(expected_, actual_, cases_, progress);
    } catch (const Error& error) {
      result_.notes.push_back(text("The loss could not be measured: {}.", error.what()));
    }
  }

  std::optional<Mismatch> examine(const Case& each) {
    const std::vector<Tensor> wanted = expected_.runner().run(each.inputs, outputs_);
    std::vector<Tensor> found;
    try {
      found = actual_.runner().run(actual_.share_of(each.inputs), outputs_);
    } catch (const Error& error) {
      return Mismatch{text("only the first model gives an answer: {}", error.what())};
    }
    for (size_t index = 0; index < outputs_.size(); ++index) {
      const double error = compare(wanted[index], found[index]).error;
      result_.max_error = std::max(error, result_.max_error.value_or(0));
      if (error <= kLosslessTolerance) continue;
      const double floor = std::isfinite(error) ? expected_.noise_floor(outputs_[index], batches_) : 0;
      if (floor > 0) result_.noise_floor = std::max(floor, result_.noise_floor.value_or(0));
      if (error <= floor && could_be_noise(wanted[index], found[index])) continue;
      const Mismatch at_output = mismatch_at_output(actual_.graph(), outputs_[index], wanted[index], found[index]);
      return traced(at_output, each.inputs, std::max(floor, kLosslessTolerance));
    }
    return std::nullopt;
  }

  Mismatch traced(const Mismatch& at_output, const Batch& inputs, double tolerance) {
    std::optional<Mismatch> inner;
    try {
      inner = first_inner_mismatch(expected_, actual_, inputs, at_output.output, tolerance);
    } catch (const Error& error) {
      result_.notes.push_back(text("Inner values could not be compared: {}.", error.what()));
    }
    if (!inner || inner->value == at_output.value) return at_output;
    inner->message = text("{}; the difference starts where {}", at_output.message, inner->message);
    inner->output = at_output.output;
    return *inner;
  }

  Examinee& expected_;
  const Examinee& actual_;
  std::vector<Case> cases_;
  Verification& result_;
  std::vector<NoiseFloor::Inputs> batches_;
  std::vector<std::string> outputs_;
  std::vector<std::string> lost_;
};

void compare_models(Host& host, Examinee& expected, const Examinee& actual, const VerifyOptions& options,
                    Verification& result, Progress& progress) {
  for (const Examinee* model : {&std::as_const(expected), &actual}) {
    result.sides.push_back({options.models[std::min(result.sides.size(), options.models.size() - 1)],
                            model->runner().runtime(), model->runner().device()});
  }
  const Source& source = expected.source();
  const bool has_settings = source.kind == Source::Kind::kOnnx ? has_usable_settings(source.folder, progress)
                                                               : !has_foreign_tokenizer(source);
  Samples samples(host, common_signature(expected, actual), has_settings ? source.folder : "", options.data,
                  &expected.graph());
  progress.step("comparing");
  Cases cases = choose_cases(samples, {.with_samples = true}, expected.graph().origin ? &expected.runner() : nullptr);
  result.inputs_from = text("probes and {}", samples.description());
  result.notes.insert(result.notes.end(), cases.left_out.begin(), cases.left_out.end());
  if (expected.is_random() || actual.is_random())
    result.notes.emplace_back("Random operators gave the same stored values in both models.");
  Comparison(expected, actual, std::move(cases.all), result).run(progress);
}

SessionOptions on_engine(SessionOptions options) {
  options.providers.clear();
  if (options.device.empty()) options.device = "cpu";
  return options;
}

SessionOptions on_onnxruntime(SessionOptions options) {
  options.device.clear();
  if (options.providers.empty()) options.providers = {{"cpu"}};
  return options;
}

// ONNX Runtime runs an ONNX file as it is written, where the engine would first simplify it.
SessionOptions runtime_for(Host& host, const Source& source, const SessionOptions& asked) {
  if (source.kind == Source::Kind::kArtifact || !asked.device.empty()) return on_engine(asked);
  const bool by_default = source.kind == Source::Kind::kOnnx && !host.onnxruntime_library().empty();
  return by_default || !asked.providers.empty() ? on_onnxruntime(asked) : on_engine(asked);
}

void verify_sources(Host& host, const std::vector<Source>& sources, const VerifyOptions& options, Verification& result,
                    Progress& progress) {
  const SessionOptions& asked = options.session;
  const bool alone = sources.size() == 1;
  if (alone && sources.front().is_output) return verify_folder(host, sources.front().folder, options, result, progress);
  // Naming both puts the first model on ONNX Runtime and the second on the engine.
  const bool across = alone || (!asked.device.empty() && !asked.providers.empty());
  if (!std::ranges::all_of(sources, [&](const Source& source) { return has_sound_weights(source, result); })) return;
  Examinee expected(host, sources.front(), across ? on_onnxruntime(asked) : runtime_for(host, sources.front(), asked));
  const Examinee actual(host, sources.back(), across ? on_engine(asked) : runtime_for(host, sources.back(), asked));
  compare_models(host, expected, actual, options, result, progress);
}

}  // namespace

Verification verify(Host& host, const VerifyOptions& options, Progress& progress) {
  if (options.models.size() > 2) fail("verify takes one model or two, not {}", options.models.size());
  std::vector<Source> sources;
  for (const std::string& model : options.models) {
    // A revision is for whichever of them is on the hub.
    const bool local = options.models.size() == 2 && std::filesystem::exists(model);
    sources.push_back(locate_model(host, model, local ? "" : options.session.revision));
  }
  Verification result{.environment = describe_environment(options.session.threads)};
  verify_sources(host, sources, options, result, progress);
  if (std::ranges::count(result.sides, "onnxruntime", &Verification::Side::runtime) > 0) {
    result.environment.onnxruntime_version = onnxruntime_version(host.onnxruntime_library());
  }
  result.warnings = progress.warnings();
  return result;
}

}  // namespace burnish
