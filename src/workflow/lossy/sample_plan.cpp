#include "workflow/lossy/sample_plan.h"

#include <algorithm>
#include <array>

#include "measure/flops.h"
#include "workflow/input_hints.h"
#include "workflow/lossy/mix_search.h"

namespace burnish {
namespace {

// A few seconds of one stage in fp32 on two cores.
constexpr double kFlopsOfStage = 5e11;
constexpr double kMostTokens = 6000;
constexpr double kMostOtherSamples = 512;

// A sample that is not text counts as one token.
int64_t tokens_for_stage(const Subject& subject, const Samples& samples, std::span<const Layer* const> layers) {
  double flops = 2 * static_cast<double>(matmul_weights(layers));
  if (!samples.takes_tokens()) {
    const Batch one = samples.batch(0, 1);
    const Signature named = signature_for_samples(signature_of(subject.graph()), &subject.graph());
    const double counted = count_flops(at_sizes(subject.graph(), named, sizes_of(named, one))).count;
    flops = std::max(flops, counted / static_cast<double>(std::max<int64_t>(rows_of(one), 1)));
  }
  const double most = samples.takes_tokens() ? kMostTokens : kMostOtherSamples;
  return static_cast<int64_t>(std::min(most, kFlopsOfStage / std::max(flops, 1.0)));
}

}  // namespace

SamplePlan::SamplePlan(const Subject& subject, const Samples& samples, std::span<const Layer* const> layers)
    : subject_(subject), samples_(samples) {
  // All layers' runs together are as long as this many stages.
  constexpr int64_t kStagesOfSensitivity = 4;
  constexpr int64_t kLeastQuickSamples = 4;
  const int64_t tokens = tokens_for_stage(subject, samples, layers);
  split_ = split_samples(samples, tokens);
  for (std::vector<int64_t>* list : {&split_.calibration, &split_.selection, &split_.held_out}) {
    overlaps_ = overlaps_ || list->empty();
    if (list->empty()) list->push_back(0);
  }
  int64_t selected = 0;
  for (const int64_t sample : split_.selection) selected += samples.token_count(sample);
  const int64_t quick_tokens = kStagesOfSensitivity * selected / std::max<int64_t>(std::ssize(layers), 1);
  quick_samples_ = first_samples(samples, split_.selection, quick_tokens, kLeastQuickSamples);
}

SplitRecord SamplePlan::record() const {
  return {std::ssize(split_.calibration), std::ssize(split_.selection), std::ssize(split_.held_out)};
}

// Built-in text is further from what the model will meet than the user's own samples are.
double SamplePlan::margin() const { return samples_.origin() == Samples::Origin::kUser ? 0.8 : 0.6; }

BatchStream SamplePlan::calibration() const {
  auto groups = group_samples(samples_, split_.calibration);
  const size_t count = groups.size();
  return {count, [&samples = samples_, all = std::move(groups)](size_t index) { return samples.batch_of(all[index]); },
          subject_.mask};
}

const Exam& SamplePlan::exam(std::optional<Exam>& place, std::span<const int64_t> indices,
                             const Runner& baseline) const {
  return place ? *place : place.emplace(subject_, samples_, indices, baseline);
}

}  // namespace burnish
