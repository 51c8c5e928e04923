#include "workflow/lossy/sample_plan.h"

#include <algorithm>
#include <array>

#include "workflow/lossy/mix_search.h"
#include "workflow/samples/input_hints.h"

namespace burnish {
namespace {

// A few seconds of one stage in fp32 on two cores.
constexpr double kFlopsOfStage = 5e11;
constexpr double kMostTokens = 6000;
constexpr double kMostOtherSamples = 512;

// Of a language model. Each position is a measurement of its own, and GPTQ gains little from more calibration.
constexpr int64_t kCalibrationTokens = 12'800;
constexpr int64_t kSelectionTokens = 2048;
constexpr int64_t kHeldOutTokens = 4096;

// About ten minutes on two cores.
constexpr double kMostFlopsOfSearch = 1e14;

// A sample that is not text counts as one token.
double flops_of_token(const Subject& subject, const Samples& samples, std::span<const Layer* const> layers) {
  const double flops = std::max(2 * static_cast<double>(matmul_weights(layers)), 1.0);
  if (samples.takes_tokens()) return flops;
  const Batch one = samples.batch(0, 1);
  return std::max(flops, flops_of_call(subject.graph(), one) / static_cast<double>(std::max<int64_t>(rows_of(one), 1)));
}

}  // namespace

SamplePlan::SamplePlan(const Subject& subject, const Samples& samples, std::span<const Layer* const> layers)
    : subject_(subject), samples_(samples) {
  // All layers' runs together are as long as this many stages.
  constexpr int64_t kStagesOfSensitivity = 4;
  constexpr int64_t kLeastQuickSamples = 4;
  const double flops = flops_of_token(subject, samples, layers);
  const double most = samples.takes_tokens() ? kMostTokens : kMostOtherSamples;
  split_ = samples.of_language_model()
               ? split_passages(samples, kCalibrationTokens, kSelectionTokens, kHeldOutTokens)
               : split_samples(samples, static_cast<int64_t>(std::min(most, kFlopsOfStage / flops)));
  for (std::vector<int64_t>* list : {&split_.calibration, &split_.selection, &split_.held_out}) {
    overlaps_ = overlaps_ || list->empty();
    if (list->empty()) list->push_back(0);
  }
  int64_t selected = 0;
  for (const int64_t sample : split_.selection) selected += samples.token_count(sample);
  const int64_t quick_tokens = kStagesOfSensitivity * selected / std::max<int64_t>(std::ssize(layers), 1);
  quick_samples_ =
      first_samples(samples, split_.selection, quick_tokens, samples.of_language_model() ? 1 : kLeastQuickSamples);
  int64_t searched = 0;
  for (const int64_t sample : quick_samples_) searched += samples.token_count(sample) * std::ssize(layers);
  affords_search_ = flops * static_cast<double>(searched) <= kMostFlopsOfSearch;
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
