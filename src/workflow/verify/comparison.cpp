#include "workflow/verify/comparison.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/error.h"
#include "base/interrupt.h"
#include "measure/comparison.h"
#include "workflow/calls/decoder_calls.h"
#include "workflow/verify/findings.h"
#include "workflow/verify/losses_between.h"

namespace burnish {
namespace {

std::string names_of(const std::vector<Port>& ports) { return join(ports | std::views::transform(&Port::name)); }

bool has_port(const std::vector<Port>& ports, const std::string& name) {
  return std::ranges::count(ports, name, &Port::name) > 0;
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

  std::optional<Mismatch> run(Progress& progress) {
    for (size_t done = 0; const Case& each : cases_) {
      check_interrupt();
      progress.advance(1.0 * done++ / cases_.size());
      ++result_.calls;
      std::optional<Mismatch> mismatch = examine(each);
      if (!mismatch) continue;
      mismatch->message = text("on {}, {}", each, mismatch->message);
      if (!mismatch->output.empty()) measure_losses(progress);
      return mismatch;
    }
    if (lost_.empty()) return std::nullopt;
    return Mismatch{text("the second model has no output '{}'", lost_.front()), lost_.front()};
  }

 private:
  // The second model may be meant to differ, as a lossy one is.
  void measure_losses(Progress& progress) {
    progress.step("measuring the loss");
    try {
      std::ranges::move(losses_between(expected_, actual_, cases_, progress), std::back_inserter(result_.losses));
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
      return Mismatch{text("only the first model gives an answer: {}", failure_on(actual_.venue(), error))};
    }
    for (size_t index = 0; index < outputs_.size(); ++index) {
      if (predicts_tokens_) found[index] = with_padding_of(wanted[index], found[index], outputs_[index], each.inputs);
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
    if (result_.mismatch) return at_output;  // Only that of an earlier part will be told.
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
  bool predicts_tokens_ = is_language_model(expected_.runner().signature());
};

}  // namespace

Signature common_signature(const Graph& expected, const Graph& actual) {
  Signature common = signature_of(expected);
  const Signature other = signature_of(actual);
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

void compare_on(std::vector<Case> cases, Examinee& expected, const Examinee& actual, Verification& result,
                Progress& progress) {
  std::optional<Mismatch> found = Comparison(expected, actual, std::move(cases), result).run(progress);
  if (!result.mismatch) result.mismatch = std::move(found);
}

}  // namespace burnish
