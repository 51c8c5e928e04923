#include "workflow/lossy/exam.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/interrupt.h"
#include "measure/comparison.h"
#include "workflow/samples/sample_split.h"

namespace burnish {
namespace {

// Without the copies that fill a batch of fixed size.
TensorView own_rows(TensorView tensor, const std::vector<int64_t>& samples) {
  if (tensor.shape.rank() > 0 && tensor.shape[0] == std::ssize(samples)) {
    tensor.shape[0] = std::find(samples.begin() + 1, samples.end(), samples.front()) - samples.begin();
  }
  return tensor;
}

LossMeter meter_for(const Subject& subject, size_t position, std::span<const Answers> right,
                    std::span<const Answers> given) {
  const OutputRole& role = subject.outputs[position];
  LossMeter meter(role.kind);
  for (size_t batch = 0; batch < right.size(); ++batch) {
    const Tensor& expected = right[batch].outputs[position];
    if (!expected.present()) {
      for (const NextTokenTally& sample : given[batch].tallies) {
        if (sample.positions > 0) meter.add(sample.divergence / static_cast<double>(sample.positions));
      }
      continue;
    }
    const Tensor& actual = given[batch].outputs[position];
    if (actual.shape != expected.shape) fail("'{}' has the shape {}, not {}", role.name, actual.shape, expected.shape);
    const std::vector<int64_t>& samples = right[batch].samples;
    const Tensor* padding = role.per_token ? find_tensor(right[batch].inputs, subject.mask) : nullptr;
    const TensorView mask = padding != nullptr ? own_rows(*padding, samples) : TensorView();
    meter.add(own_rows(expected, samples), own_rows(actual, samples), mask.present() ? &mask : nullptr);
  }
  return meter;
}

std::string shortfall_of(const OutputRole& role, double loss, double allowed) {
  if (std::isinf(loss)) return text("'{}' is not finite where the baseline's is", role.name);
  return text("the loss of '{}' is {:.2g}, {} the budget of {}", role.name, loss,
              loss > allowed ? "over" : "but too many samples pass ten times", role.budget);
}

}  // namespace

Exam::Exam(const Subject& subject, const Samples& samples, std::span<const int64_t> indices, const Runner& baseline)
    : subject_(subject), samples_(samples) {
  if (samples.of_language_model()) logits_ = std::make_unique<StoredLogits>();
  std::string objection;
  const auto ask = [&](const std::vector<int64_t>& group) {
    try {
      Batch inputs = samples.batch_of(group);
      std::vector<Tensor> outputs = run(baseline, inputs);
      if (std::ranges::any_of(outputs, [](const Tensor& output) { return output.present() && holds_nan(output); })) {
        fail("it gives NaN");
      }
      if (logits_) {
        logits_->add(*find_tensor(inputs, std::string(kTokenIds)), *find_tensor(inputs, subject.mask), outputs[0]);
        outputs[0] = {};
      }
      right_.push_back({group, std::move(inputs), std::move(outputs)});
      size_ += std::ssize(std::set(group.begin(), group.end()));
      return true;
    } catch (const Error& error) {
      objection = error.what();
      return false;
    }
  };
  for (const std::vector<int64_t>& group : group_samples(samples, indices)) {
    if (ask(group)) continue;
    for (const int64_t sample : std::set(group.begin(), group.end())) ask(group_samples(samples, {&sample, 1}).front());
  }
  if (right_.empty()) fail("the baseline has no answer for the samples: {}", objection);
}

std::optional<std::string> Exam::doubt() const {
  // With no difference among n, the true share is likely to be under 3 / n.
  constexpr double kRuleOfThree = 3;
  for (size_t position = 0; position < subject_.outputs.size(); ++position) {
    const OutputRole& role = subject_.outputs[position];
    if (!role.counted || role.kind != OutputKind::kIntegers) continue;
    int64_t count = 0;
    for (const Answers& batch : right_) count += own_rows(batch.outputs[position], batch.samples).count();
    if (static_cast<double>(count) * role.budget >= kRuleOfThree) continue;
    return text("only {} values of '{}' were held out, too few to show a share of {}", count, role.name, role.budget);
  }
  return std::nullopt;
}

std::vector<Tensor> Exam::run(const Runner& runner, const Batch& inputs) const {
  check_interrupt();
  std::vector<std::string> names;
  for (const OutputRole& role : subject_.outputs) {
    if (role.counted) names.push_back(role.name);
  }
  const std::vector<Tensor> counted = runner.run(in_types_of(runner, inputs), names);
  std::vector<Tensor> outputs(subject_.outputs.size());
  for (size_t position = 0, next = 0; position < outputs.size(); ++position) {
    if (subject_.outputs[position].counted) outputs[position] = counted[next++];
  }
  return outputs;
}

std::vector<Answers> Exam::answers_of(const Runner& runner) const {
  std::vector<Answers> answers = right_;
  for (size_t index = 0; Answers& batch : answers) {
    batch.outputs = run(runner, batch.inputs);
    if (!logits_) continue;
    batch.tallies = logits_->tally(index++, std::exchange(batch.outputs[0], {}));
    batch.tallies.resize(std::set(batch.samples.begin(), batch.samples.end()).size());
  }
  return answers;
}

Grade Exam::grade(std::span<const Answers> answers, double margin) const {
  Grade grade;
  bool first = true;
  for (size_t position = 0; position < subject_.outputs.size(); ++position) {
    const OutputRole& role = subject_.outputs[position];
    if (!role.counted) continue;
    const LossMeter meter = meter_for(subject_, position, right_, answers);
    const double loss = std::isfinite(meter.mean()) ? meter.mean() : INFINITY;
    const bool worst = std::exchange(first, false) || Grade{loss, role.budget}.share() > grade.share();
    if (worst) std::tie(grade.loss, grade.budget) = std::pair(loss, role.budget);
    const double allowed = margin * role.budget;
    if (meter.fits(allowed)) continue;
    grade.has_outliers = grade.has_outliers || loss <= allowed;
    grade.breaks_limit = grade.breaks_limit || role.limited;
    if (worst || grade.fits()) grade.shortfall = shortfall_of(role, loss, allowed);
  }
  return grade;
}

LossMeaning Exam::explain(std::span<const Answers> answers) const {
  return explain_loss(subject_, samples_, right_, answers);
}

}  // namespace burnish
