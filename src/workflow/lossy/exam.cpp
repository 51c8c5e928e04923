#include "workflow/lossy/exam.h"

#include <cmath>

#include "base/error.h"
#include "base/interrupt.h"
#include "workflow/lossy/sample_split.h"
#include "workflow/verify_lossy.h"

namespace burnish {
namespace {

LossMeter meter_for(const Subject& subject, size_t position, std::span<const Answers> right,
                    std::span<const Answers> given) {
  const OutputRole& role = subject.outputs[position];
  LossMeter meter(role.kind);
  for (size_t batch = 0; batch < right.size(); ++batch) {
    const Tensor& expected = right[batch].outputs[position];
    const Tensor& actual = given[batch].outputs[position];
    if (actual.shape != expected.shape) fail("'{}' has the shape {}, not {}", role.name, actual.shape, expected.shape);
    meter.add(expected, actual, role.per_token ? find_tensor(right[batch].inputs, subject.mask) : nullptr);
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
  for (std::vector<int64_t>& group : group_samples(samples, indices)) {
    Batch inputs = samples.batch_of(group);
    std::vector<Tensor> outputs = run(baseline, inputs);
    right_.push_back({std::move(group), std::move(inputs), std::move(outputs)});
  }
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
  for (Answers& batch : answers) batch.outputs = run(runner, batch.inputs);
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
